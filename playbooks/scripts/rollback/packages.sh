# Installs the packages that the backup holds, and points the package source at
# their minor again. It needs no repository.
set -euo pipefail
: "${BACKUP:?}" "${MANAGER:?}" "${HOLDS:?}" "${SOURCE_FILE?}" "${SWITCH?}"
source lib/packages.sh
source lib/apt-holds.sh

# The programs' own files come next, so a held lock is not waited out.
LOCK_SECONDS=30
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
switch_source
shopt -s nullglob
packages=("$BACKUP"/*.deb "$BACKUP"/*.rpm)
if ! ((${#packages[@]})); then
  fail 'The backup holds no packages, so only the programs go back.'
elif [ "$MANAGER" = apt ]; then
  remember_holds
  when_unlocked dpkg --install --force-confold --skip-same-version "${packages[@]}"
  restore_holds
else
  when_unlocked rpm --upgrade --oldpackage --replacepkgs "${packages[@]}"
fi
