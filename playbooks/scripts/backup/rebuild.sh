# Makes this control plane's backup from that of another one, whose files have
# been uploaded. The snapshot, programs and images are the same on every control
# plane. The keys are this node's own, and kubeadm has kept its old manifests.
set -euo pipefail
: "${BACKUP:?}" "${TAKEN_AT:?}" "${IMAGES:?}"
source lib/backup.sh
source lib/manifests.sh

require_usable_programs() {
  local name path
  while IFS='=' read -r name path; do
    [ -e "$path" ] || fail "$name is not installed in $path on this node."
    version_of "$name" "./program-$name" >/dev/null ||
      fail "The other node's $name does not run on this node."
  done <programs
}

find_old_manifest() {
  local component=$1 image=$2 file found
  for file in $(manifests_of "$component"); do
    found=$(image_in "$file")
    if [ "$found" = "$image" ]; then
      cp -p "$file" "old/etc/kubernetes/manifests/$component.yaml"
      return
    fi
  done
  fail "This node has no manifest for $image, not even in /etc/kubernetes/tmp."
}

trap 'rm -rf "$BACKUP.partial"' EXIT
cd "$BACKUP.partial"
sha256sum --check --quiet SHA256SUMS
chmod u+x -- *
require_usable_programs

mkdir -p old/etc/kubernetes/manifests
replaced=()
for pair in "${IMAGES[@]}"; do
  find_old_manifest "${pair%%=*}" "${pair#*=}"
  replaced+=("etc/kubernetes/manifests/${pair%%=*}.yaml")
done
if [ -e etcd-data-dir ]; then
  data=$(<etcd-data-dir)
  grep -q "path: $data$" old/etc/kubernetes/manifests/etcd.yaml ||
    fail "etcd's data is not in $data on this node."
fi

# The certificates may be in a folder outside /etc/kubernetes.
others=$(tar -tf kubernetes.tar --exclude=etc/kubernetes)
folders=(etc/kubernetes ${others:+"${others%%$'\n'*}"})
tar -chf kubernetes.tar -C / --exclude=etc/kubernetes/tmp \
  "${replaced[@]/#/--exclude=}" "${folders[@]}"
tar -rf kubernetes.tar -C old "${replaced[@]}"
rm -r old SHA256SUMS
save_kubelet_settings
known_sums=
seal_backup
trap - EXIT
