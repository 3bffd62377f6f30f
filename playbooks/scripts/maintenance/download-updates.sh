# Downloads the distribution's updates into the package tool's own cache. It installs nothing.
set -euo pipefail
: "${MANAGER:?}" "${HELD:?}" "${FOLDER:?}" "${IGNORES_FAILED_SOURCES:?}"
source lib/packages.sh
source lib/os-updates.sh

mkdir -p "$FOLDER"
compose_update "$FOLDER"
if [ "$MANAGER" = apt ]; then
  # With stale lists, the node would look up to date.
  when_unlocked apt-get update -o APT::Update::Error-Mode=any || $IGNORES_FAILED_SOURCES
  when_unlocked "${updating[@]}" upgrade --download-only
else
  when_unlocked "${updating[@]}" clean expire-cache
  when_unlocked "${updating[@]}" upgrade --downloadonly
fi
