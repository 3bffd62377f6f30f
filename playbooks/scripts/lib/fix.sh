# A fix keeps, in $FOLDER: the list of its `files`, their copies from `before`,
# their `sums` as it left them, and the script to `reload` them.

# Prints a line for each file: its checksum, or that it is absent.
sum_files() {
  local file
  while IFS= read -r file; do
    if [ -e "$file" ]; then
      sha256sum -- "$file" || return
    else
      echo "absent  $file"
    fi
  done <"$FOLDER/files"
}

# Without sums the fix was interrupted, and whatever is there is its own work.
files_changed_since() {
  local now
  [ -e "$FOLDER/sums" ] || return 1
  now=$(sum_files) || exit
  [ "$now" != "$(<"$FOLDER/sums")" ]
}

restore_files() {
  local file partial
  # From here on the files are no longer as the fix left them.
  rm -f "$FOLDER/sums"
  while IFS= read -r file; do
    if [ -e "$FOLDER/before$file" ] || [ -L "$FOLDER/before$file" ]; then
      # The kubelet ignores a name that begins with a dot.
      partial="${file%/*}/.${file##*/}.partial"
      cp -a -- "$FOLDER/before$file" "$partial"
      mv -fT -- "$partial" "$file"
    else
      rm -f -- "$file"
    fi
  done <"$FOLDER/files"
}

reload() {
  bash -euo pipefail "$FOLDER/reload"
}
