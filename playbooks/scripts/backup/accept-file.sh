# Gives a file that has been uploaded its name, if its checksum is right.
set -euo pipefail
: "${FILE:?}" "${SUM:?}"

trap 'rm -f "$FILE.partial"' EXIT
sha256sum --check --quiet <<<"$SUM  $FILE.partial"
sync --file-system "$FILE.partial"
mv "$FILE.partial" "$FILE"
