# Lists the distribution's updates and containerd's releases, as WANTS_OS and WANTS_CONTAINERD ask.
# The package tool keeps its lists in a temporary folder.
: "${MANAGER:?}" "${HELD:?}" "${WANTS_OS:?}" "${WANTS_CONTAINERD:?}" "${IGNORE_PINS?}" "${KEPT:?}" "${SOCKET:?}"
source lib/collect-packages.sh
source lib/os-updates.sh
source lib/package-release.sh
source lib/containerd-usage.sh
source lib/edits.sh
make_tmp
compose_update "$tmp"

keep_state_private "$MANAGER"
if [ "$MANAGER" = apt ]; then
  # Starting from the node's own lists, only what has changed is downloaded.
  find /var/lib/apt/lists -maxdepth 1 -type f ! -name lock -exec cp -pt "$tmp/lists" {} +
  apt-get "${private[@]}" update 2>&1 | sed -En 's/^(E: |W: Failed to fetch)/problem &/p' | drop_logins
fi

# Runs a query. dnf ends with 100 when it has found updates.
ask() {
  local code=0
  "$@" >"$tmp/answer" 2>"$tmp/errors" || code=$?
  if ((code == 0)) || [[ $code == 100 && $MANAGER != apt ]]; then return; fi
  echo "problem $(tail -n 1 "$tmp/errors")" | drop_logins
}

if $WANTS_OS && [ "$MANAGER" = apt ]; then
  ask "${updating[@]}" "${private[@]}" --simulate upgrade
  sed -En 's/^Inst ([^ ]+).*/update \1/p' "$tmp/answer"
elif $WANTS_OS; then
  ask "${updating[@]}" "${private[@]}" --quiet check-update
  sed -En '/^Obsoleting/q; s/^([^ ]+)\.(noarch|x86_64|i686|aarch64|ppc64le|s390x)( .*|$)/update \1/p' "$tmp/answer"
fi

$WANTS_CONTAINERD || exit 0
started=$(systemctl show containerd --property=ExecStart)
program=$(readlink -e "$(sed -n 's/.* path=\([^ ]*\) .*/\1/p' <<<"$started")") || exit 0
echo "program $program"
config=$(sed -En 's/.*argv\[\]=[^;]* (-c|--?config)[= ]([^ ]+) .*/\2/p' <<<"$started")
echo "config ${config:=/etc/containerd/config.toml}"
{
  [ ! -e "$KEPT" ] || echo "unfinished $(cat "$KEPT/release" || echo yes)"
  echo "moved $(stat -c %Y "$KEPT.last")"
  print_edits containerd "$config" /etc/systemd/system/containerd.service*
  print_removed_features "${program%/*}/ctr"
} 2>/dev/null || true
if [ "$MANAGER" = apt ]; then
  package=$(dpkg-query --search "$program" 2>/dev/null) || exit 0
  package=${package%%:*}
  installed=$(release_of "$package")
  ask apt-cache "${private[@]}" madison "$package"
  sed -En 's/^[^|]*\| *([^ ]+) .*Packages$/\1/p' "$tmp/answer" | while read -r release; do
    if dpkg --compare-versions "$release" gt "$installed"; then echo "offer $release"; fi
  done
else
  package=$(rpm -qf --qf '%{NAME}' "$program" 2>/dev/null) || exit 0
  installed=$(release_of "$package")
  ask "$MANAGER" -y "${private[@]}" "${IGNORE_PINS[@]}" --quiet list --showduplicates "$package"
  # A long name wraps its line, so the columns are read as words.
  tr -s ' ' '\n' <"$tmp/answer" | grep -Fx -A 1 "$package.$(uname -m)" | sed -n 's/^[0-9]/offer &/p'
fi
echo "package $package"
echo "installed $installed"
