source lib/packages.sh
source lib/installed.sh

# TOOL bypasses excludes and version locks, which are never edited. A cache
# of our own holds no metadata of another minor.
packages() {
  when_unlocked "${TOOL[@]}" "--setopt=cachedir=$STAGE" --setopt=keepcache=1 "$@"
}

# Takes every program that is not at VERSION there, with the given options.
move_packages() {
  local verb=$1 program name moving=() mending=()
  shift
  for program in "${PROGRAMS[@]}"; do
    name=${program%%=*}
    if is_installed "$program"; then continue; fi
    if [[ $(rpm -q --qf '%{VERSION}' "$name"). == "$VERSION".* ]]; then
      mending+=("$name-$PATTERN")
    else
      moving+=("$name-$PATTERN")
    fi
  done
  if ((${#moving[@]})); then packages "$verb" "$@" "${moving[@]}"; fi
  if ((${#mending[@]})); then packages reinstall "$@" "${mending[@]}"; fi
}

# Packages in a folder on the host are used where they are, and skip the cache.
find_package() {
  local arch
  arch=$(uname -m) || return
  find "$STAGE" ${FOLDER:+"$FOLDER"} -name "$1.$arch.rpm" | sort -V | tail -n 1
}
