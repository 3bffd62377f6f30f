# Prints the ID of this boot, and the node's time.
set -euo pipefail

now=$(date +%s)
echo "$(</proc/sys/kernel/random/boot_id) $now"
