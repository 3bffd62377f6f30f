# Prints those of the files that changed after the unit $1 started.
print_edits() {
  local pid age
  pid=$(systemctl show "$1" --property=MainPID)
  age=$(ps -o etimes= -p "${pid#*=}") || return 0
  find "${@:2}" ! -type d -newermt "$((age - 2)) seconds ago" -printf "edit %p, since $1 started\n"
}
