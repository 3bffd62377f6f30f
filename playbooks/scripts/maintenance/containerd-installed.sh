# Whether containerd's package is at RELEASE, and no install was interrupted.
set -euo pipefail
: "${MANAGER:?}" "${PACKAGE:?}" "${RELEASE:?}" "${KEPT:?}"
source lib/package-release.sh

test ! -e "$KEPT"
found=$(release_of "$PACKAGE")
[ "$found" = "$RELEASE" ]
