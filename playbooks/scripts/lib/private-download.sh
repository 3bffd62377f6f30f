source lib/overlay.sh
source lib/require-disk.sh

# A download points the package source at another minor, from which any system
# update would then install. After this, in a mount namespace, it changes overlays.
shield_package_tool() {
  local path folders=(/var/lib/{apt,dnf,yum,rpm} /usr/lib/sysimage /var/{cache,log})
  if [ -n "$SOURCE_FILE" ]; then
    path=$(readlink -f "$SOURCE_FILE")
    folders+=("${path%/*}")
  fi
  use_memory
  for path in "${folders[@]}"; do
    if [[ -d $path && ! -L $path ]]; then overlay "$path" "$path"; fi
  done
}
