# Downloads the distribution's updates into the package tool's own cache. It installs nothing.
set -euo pipefail
: "${MANAGER:?}" "${HELD:?}" "${FOLDER:?}" "${IGNORES_FAILED_SOURCES:?}"
source lib/packages.sh
source lib/os-updates.sh

mkdir -p "$FOLDER"
compose_update "$FOLDER"
if [ "$MANAGER" = apt ]; then
  # With stale lists, the node would look up to date.
  patiently apt-get update -o APT::Update::Error-Mode=any || $IGNORES_FAILED_SOURCES
  patiently "${updating[@]}" upgrade --download-only
else
  patiently "${updating[@]}" clean expire-cache
  patiently "${updating[@]}" upgrade --downloadonly
fi
