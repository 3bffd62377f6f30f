# Prints a line for each complete backup: its path, time, size, files, versions,
# backup.json and images, between tabs. It changes nothing.
set -euo pipefail
: "${BACKUPS:?}"
source lib/manifests.sh

for sums in "$BACKUPS"/*/SHA256SUMS; do
  folder=${sums%/*}
  if [ ! -e "$sums" ] || [[ $folder == *.partial ]]; then continue; fi
  files=("$folder"/*)
  taken=$(stat -c %Y "$sums")
  size=$(du -sk "$folder")
  # A damaged backup is still listed; its checksums then show what is wrong.
  versions=$(paste -sd' ' "$folder/versions") || true
  manifest=$(cat "$folder/backup.json" 2>/dev/null) || true
  images=
  for component in "${STATIC_PODS[@]}"; do
    [ -n "$manifest" ] || break
    image=$(image_in_backup "$folder" "$component" 2>/dev/null) || continue
    images+="$component=$image "
  done
  printf '%s\t' "$folder" "$taken" "${size%%[!0-9]*}" "${files[*]##*/}"
  printf '%s\t%s\t%s\n' "$versions" "$manifest" "$images"
done
