source lib/fail.sh

# require_disk MIB PATH...: so much more must not fill a disk, nor take it past
# the 15% or 10% of free space at which the kubelet evicts pods by default.
require_disk() {
  local needed=$1 path size free percent margin
  shift
  for path; do
    [ -d "$path" ] || continue
    read -r size free < <(df --block-size=M --output=size,avail "$path" | sed 1d)
    for percent in 0 10 15; do
      margin=$((${free%M} - ${size%M} * percent / 100))
      if ((margin >= 0 && margin < needed)); then
        fail "The disk of $path is too full: $free of $size is free."
      fi
    done
  done
}
