: "${HELPER?}" "${WITH_STANDBY:?}" "${NODE:?}" "${POD_LOGS:?}"

# with_helper KIND COMMAND...
# Runs a command that replaces static pods, under restart/helper.sh if the node has it.
# That file lists the kinds.
with_helper() {
  if [ -e "$HELPER" ]; then
    export WITH_STANDBY NODE POD_LOGS
    bash "$HELPER" "$@"
  else
    "${@:2}"
  fi
}
