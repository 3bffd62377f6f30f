# Whether the backup stands. While no API server has moved, it is taken again, so
# that a run which stopped days ago does not decide how much a rollback loses.
set -euo pipefail
: "${BACKUP:?}" "${RETAKE:?}"
source lib/backup-state.sh

has_same_image() {
  local manifest=etc/kubernetes/manifests/$1.yaml before now
  before=$(tar -xOf "$BACKUP/kubernetes.tar" "$manifest" | grep ' image: ') || exit
  now=$(grep ' image: ' "/$manifest") || exit
  [ "$before" = "$now" ]
}

is_taken
if $RETAKE; then
  # It stands where a kubeadm that failed at the API server has left the new etcd.
  has_same_image kube-apiserver
  if has_same_image etcd; then exit 1; fi
fi
