# Applies the distribution's updates, and keeps every configuration file that was edited.
set -euo pipefail
: "${MANAGER:?}" "${HELD:?}" "${FOLDER:?}"
source lib/packages.sh
source lib/os-updates.sh

mkdir -p "$FOLDER"
compose_update "$FOLDER"
if [ "$MANAGER" = apt ]; then
  # An install that was killed leaves packages half-installed, and apt then refuses.
  when_unlocked dpkg --force-confold --configure --pending
fi
when_unlocked "${updating[@]}" upgrade
