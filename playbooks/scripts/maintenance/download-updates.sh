# Fetches the distribution's updates into the package tool's own cache. It installs nothing.
set -euo pipefail
: "${MANAGER:?}" "${HELD:?}" "${FOLDER:?}" "${SPARES_SOURCES:?}"
source lib/packages.sh
source lib/os-updates.sh

mkdir -p "$FOLDER"
compose_update "$FOLDER"
if [ "$MANAGER" = apt ]; then
  # With stale lists, the node would pass for up to date.
  patiently apt-get update -o APT::Update::Error-Mode=any || $SPARES_SOURCES
  patiently "${updating[@]}" upgrade --download-only
else
  patiently "${updating[@]}" clean expire-cache
  patiently "${updating[@]}" upgrade --downloadonly
fi
