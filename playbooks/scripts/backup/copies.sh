# Makes the part of the backup that stays up to date, ahead of the rest.
set -euo pipefail
: "${COPIES:?}" "${PROGRAMS:?}" "${KEPT?}" "${IMAGES?}" "${SOCKET?}" "${MIB:?}"
source lib/copies.sh
source lib/backup-state.sh
source lib/require-disk.sh

rm -rf "$COPIES"
trap 'rm -rf "$COPIES"' EXIT
install -d -m 700 "${COPIES%/*}" "$COPIES"
require_disk "$MIB" "$COPIES"
cd "$COPIES"
save_programs
if [ -n "$KEPT" ]; then save_packages; fi
save_images
sums=$(sha256sum -- *)
printf '%s\n' "$sums" >SHA256SUMS
describe_copies >.made-from
sync --file-system .
trap - EXIT
