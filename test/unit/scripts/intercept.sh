# shellcheck shell=bash
# Every bash in a scratch root reads this first. Its PATH holds only stand-ins,
# so each external command comes here, to be noted, and perhaps to fail.

# Only these run for real, and only on files inside the root.
FILE_TOOLS=' awk cat chmod cksum cmp cp cut date dirname du find flock grep head install ln ls mkdir
  mktemp mv paste readlink realpath rm rmdir sed sha256sum sort stat tail tar touch tr uname uniq '

refuse() {
  echo "$*" >>"$CALLS.refused"
  exit 127
}

# It always runs in a process of its own, so it may exit and change PATH.
intercept() {
  set +euo pipefail
  local name=$1 count=1 line word
  shift
  while read -r line; do
    if [[ $line == "$name#"* ]]; then count=$((count + 1)); fi
  done <"$CALLS"
  line="$name#$count $*"
  echo "${line//$'\n'/ }" >>"$CALLS"
  # To grep, cmp and pkill, 1 is an answer and not a failure.
  if [[ $FAILING == "$name#$count" || $FAILING == "$name" ]]; then exit 2; fi
  if [ "$name" = bash ]; then exec "$BASH" "$@"; fi
  PATH=$REAL_PATH
  unset -f command_not_found_handle
  if [[ $FILE_TOOLS == *" $name"[[:space:]]* ]]; then
    for word; do
      if [[ $word =~ ^/[a-z]*(/|$) && $word != "$ROOT"* ]]; then refuse "$name on $word"; fi
    done
    exec "$name" "$@"
  fi
  # shellcheck source=test/unit/scripts/stand-ins.sh
  source "${BASH_ENV%/*}/stand-ins.sh"
  declare -F "fake_$name" >/dev/null || refuse "$name has no stand-in"
  "fake_$name" "$@"
}

command_not_found_handle() {
  intercept "$@"
}

# No real process is signalled. A script's own background job ends by itself, below.
kill() {
  if [[ ${!#} != "$$" && ${!#} != "${!:-}" ]]; then (intercept kill "$@"); fi
}

# A watcher in the background ends at its first pause, or its commands would race with the script's.
sleep() {
  if ((BASH_SUBSHELL)); then exit 0; fi
  "$REAL_SLEEP" 0.01
}
