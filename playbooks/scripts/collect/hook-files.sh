# Prints the checksums of the scripts that the user's hooks call on this node.
: "${PATHS:?}" "${SCRIPTS?}"
for path in "${PATHS[@]}"; do
  [ -f "$path" ] || continue
  if [[ " $SCRIPTS " == *" $path "* ]] || [ "$(head -c 2 "$path" | tr -d '\000')" = '#!' ]; then
    sha256sum "$path"
  fi
done
