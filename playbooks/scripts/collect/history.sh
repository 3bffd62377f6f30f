# Prints a line for each summary of a run: its path, a tab, and at most BYTES of its content. It changes nothing.
set -euo pipefail
: "${FOLDER:?}" "${BYTES:?}"

shopt -s nullglob
for file in "$FOLDER"/*.json; do
  printf '%s\t' "$file"
  if [ -f "$file" ]; then head -c "$BYTES" -- "$file" | tr '\n' ' '; fi
  echo
done
