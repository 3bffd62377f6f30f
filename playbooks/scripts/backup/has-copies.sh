# Whether the backup has its copies already, or those made ahead are current.
set -euo pipefail
: "${BACKUP:?}" "${COPIES:?}" "${PROGRAMS:?}" "${IMAGES?}" "${HAS_PACKAGES:?}"
: "${HAS_OLD_KUBELET:?}"
source lib/backup-state.sh

if is_taken && ! is_outdated; then exit 0; fi
copies_are_current
if $HAS_PACKAGES; then grep -Eq '\.(deb|rpm)$' "$COPIES/SHA256SUMS"; fi
