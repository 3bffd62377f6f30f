# Whether the backup has its copies already, or those made ahead still hold.
set -euo pipefail
: "${BACKUP:?}" "${COPIES:?}" "${PROGRAMS:?}" "${IMAGES?}" "${HAS_PACKAGES:?}"
source lib/backup-state.sh

if is_taken; then exit 0; fi
copies_hold
if $HAS_PACKAGES; then grep -Eq '\.(deb|rpm)$' "$COPIES/SHA256SUMS"; fi
