# The part of a backup that stays up to date: the programs, their packages and the
# images. backup/copies.sh makes it ahead, in COPIES.
source lib/programs.sh
source lib/image-store.sh

# The programs' own files let a rollback work without a package tool.
save_programs() {
  local program name version
  for program in "${PROGRAMS[@]}"; do
    name=${program%%=*}
    cp "${program#*=}" "program-$name"
    echo "$program" >>programs
    version=$(version_of "$name" "./program-$name")
    echo "$name v$version" >>versions
  done
}

save_packages() {
  local package
  for package in "$KEPT"/*; do
    if [[ -e $package && ! -e ${package##*/} ]]; then cp "$package" .; fi
  done
}

# The kubelet removes unused images when the disk fills. containerd cannot export
# an image whose layers it has discarded or never fetched, and one such image
# fails the whole export. The backup then keeps the others.
save_images() {
  local image wanted=() exportable=()
  if [[ -z $IMAGES || -e images.tar ]]; then return; fi
  if [[ $SOCKET != *crio* ]] || command -v podman >/dev/null; then
    for image in $(images ls --quiet); do
      if [[ $image =~ $IMAGES ]]; then wanted+=("$image"); fi
    done
  fi
  if ((${#wanted[@]})); then
    if images export images.tar "${wanted[@]}"; then return; fi
    for image in "${wanted[@]}"; do
      if images export images.tar "$image"; then
        exportable+=("$image")
      else
        echo "Warning: $image is not saved; a rollback may need the registry."
      fi
    done
  fi
  if ! ((${#exportable[@]})) || ! images export images.tar "${exportable[@]}"; then
    rm -f images.tar
    echo 'Warning: the images are not saved; a rollback may need the registry.'
  fi
}
