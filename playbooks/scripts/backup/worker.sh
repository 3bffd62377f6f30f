# Saves a node's programs and its kubelet's settings.
set -euo pipefail
: "${BACKUP:?}" "${PROGRAMS:?}" "${KEPT:?}" "${KEEP:?}" "${COPIES:?}"
: "${IMAGES?}"
source lib/backup.sh

begin_backup
take_copies
save_kubelet_settings
seal_backup
prune_backups || echo 'Warning: older backups could not be removed.'
