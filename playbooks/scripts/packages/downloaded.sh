# Whether the staging folder is complete, and the package source still points
# at its minor. A rollback points it back at the old one.
set -euo pipefail
: "${STAGE:?}" "${SOURCE_FILE?}" "${SWITCH?}"

test -e "$STAGE/complete"
if [ -n "$SWITCH" ]; then
  sed -E "$SWITCH" "$SOURCE_FILE" | cmp - "$SOURCE_FILE"
fi
