source lib/programs.sh

# Marks say how far a rollback got. Each counts only while the node shows the same.

# Whether the programs on disk are those that the backup recorded.
programs_are_old() {
  local name version path list=
  if [ -e "$BACKUP/programs" ]; then list=$(<"$BACKUP/programs"); fi
  while read -r name version; do
    path=$name
    if [[ $list =~ $name=([^$'\n']+) ]]; then path=${BASH_REMATCH[1]}; fi
    has_version "$name" "$path" "${version#v}" || return
  done <"$BACKUP/versions"
}

# A kubelet that is stopped, or keeps failing, is not the old one either.
kubelet_runs_old() {
  local pid
  pid=$(systemctl show kubelet --property=MainPID) || return
  [[ $(<"$BACKUP/versions") =~ kubelet\ v([0-9.]+) ]] || return
  has_version kubelet "/proc/${pid#*=}/exe" "${BASH_REMATCH[1]}"
}

# Restored data counts only while no newer component can have touched it.
data_is_restored() {
  local file
  if [ -e "$BACKUP/rolled-back" ]; then return; fi
  [ -e "$BACKUP/data-restored" ] || return
  [ -e "$(<"$BACKUP/etcd-data-dir")/member/snap/db" ] || return
  for file in etc/kubernetes/manifests/{etcd,kube-apiserver}.yaml; do
    [ -e "/$file" ] || continue
    tar -xOf "$BACKUP/kubernetes.tar" "$file" | cmp -s - "/$file" || return
  done
}
