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
