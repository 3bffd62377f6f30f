# Whether this release of containerd is ready to be installed.
set -euo pipefail
: "${STAGE:?}" "${RELEASE:?}"

[ "$(<"$STAGE/complete")" = "$RELEASE" ]
