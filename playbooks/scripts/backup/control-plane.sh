# Saves all that restores this control plane with no repository, registry or
# API: its programs, images, settings and keys, etcd's tools and the snapshot.
set -euo pipefail
: "${BACKUP:?}" "${PROGRAMS:?}" "${KEPT:?}" "${KEEP:?}" "${MANIFEST:?}"
: "${FOLDERS:?}" "${IMAGES:?}" "${SOCKET?}" "${ETCD:?}" "${ETCD_FLAGS:?}"
: "${TAKES_SNAPSHOT:?}" "${HAS_OWN_BACKUP:?}" "${COPIES:?}"
source lib/backup.sh
source lib/etcd-restore.sh

etcd_manifest=/etc/kubernetes/manifests/etcd.yaml

# A restore must work while etcd is down, so its tools come out of its container.
save_stacked_etcd() {
  local root inside paths path image
  root=$(etcd_root) || fail 'etcd is not running here.'
  # After a restore by hand, --data-dir is often mounted from another path.
  inside=$(sed -n 's/^ *- --data-dir=//p' "$etcd_manifest")
  paths=$(sed -n 's/^ *path: //p' "$etcd_manifest")
  for path in "$inside" $paths; do
    if [ "$path" -ef "$root$inside" ]; then echo "$path" >etcd-data-dir; fi
  done
  [ -s etcd-data-dir ] || fail "etcd's data is not where its manifest says."
  cp "$root/usr/local/bin/etcdctl" .
  image=$(sed -n 's/^ *image: //p' "$etcd_manifest")
  if ! find_restore_tool "${image%:*}"; then
    fail "Nothing here can restore $image: put its etcdutl in /usr/local/bin."
  fi
  ./etcdctl "${ETCD_FLAGS[@]}" member list >etcd-members
}

save_snapshot() {
  ETCDCTL_API=3 ./etcdctl "${ETCD_FLAGS[@]}" snapshot save etcd.db
  if [ -e etcdutl ] || find_restore_tool ''; then
    restore_snapshot trial
    rm -r trial
  elif $HAS_OWN_BACKUP; then
    echo 'Warning: with no etcdutl here, the snapshot was not tried.'
  else
    fail 'Nothing here can restore the snapshot, so it cannot be trusted.' \
      'Install etcdutl, or back etcd up and add --external-etcd-backed-up.'
  fi
}

begin_backup
printf '%s\n' "$MANIFEST" >backup.json
take_copies
save_kubelet_settings
tar -chf kubernetes.tar -C / --exclude=etc/kubernetes/tmp "${FOLDERS[@]}"
if [ "$ETCD" = stacked ]; then
  save_stacked_etcd
elif $TAKES_SNAPSHOT; then
  cp "$(command -v etcdctl)" .
fi
# It comes last, so that a rollback loses as few writes as possible.
if $TAKES_SNAPSHOT; then save_snapshot; fi
seal_backup
prune_backups || echo 'Warning: older backups could not be removed.'
