# What the copies were made from, and what they hold. A CRC finds a change or a
# damaged file in a fraction of the time that their SHA-256 sums took.
describe_copies() {
  echo "$IMAGES"
  cksum "${PROGRAMS[@]#*=}" "$COPIES"/*
}

copies_are_current() {
  [ -e "$COPIES/.made-from" ] &&
    describe_copies | cmp -s - "$COPIES/.made-from"
}

# Whether the backup is complete, and has not been restored by a rollback.
is_taken() {
  [[ -e $BACKUP/SHA256SUMS && ! -e $BACKUP/rolled-back ]]
}

backup_has_this_kubelet() {
  [[ " ${PROGRAMS[*]} " =~ \ kubelet=([^\ ]+) ]] &&
    cmp -s "${BASH_REMATCH[1]}" "$BACKUP/program-kubelet"
}

# On a worker that has not made this hop, another kubelet means that another
# upgrade has come after the backup. Format 1 has no programs to compare.
is_outdated() {
  $HAS_OLD_KUBELET && [ -e "$BACKUP/program-kubelet" ] && ! backup_has_this_kubelet
}
