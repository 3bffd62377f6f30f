# Prints which of the programs that our scripts call, and of the files that kubeadm reads, are missing;
# what can install programs; and the proxy variables, which kubeadm copies into the control plane's manifests.
: "${PROGRAMS:?}" "${FILES:?}" "${PATHS?}"

for program in "${PROGRAMS[@]}"; do
  command -v "$program" >/dev/null || echo "program $program"
done
for file in "${FILES[@]}"; do
  [ -f "$file" ] || echo "file $file"
done
while IFS= read -r path; do
  if [ -e "$path" ]; then echo "exists $path"; fi
done <<<"$PATHS"
for installer in apt-get dnf yum tdnf zypper; do
  if command -v "$installer" >/dev/null; then
    echo "installer $installer"
  fi
done

# A proxy's address may hold a password, so only the exceptions leave the host.
for name in $(compgen -e); do
  [[ ${name,,} == *_proxy && -n ${!name} ]] || continue
  echo "proxy $name"
  if [ "${name,,}" = no_proxy ]; then
    echo "$name ${!name//[$'\n' ]/}"
  fi
done
