source rehearsal/shared.sh

# Prints the MiB that the node can give. The kubelet counts active file pages as
# used when it decides on evictions, so they are not available either.
available_memory() {
  local name kib _ free reserve
  local -A info
  while IFS=': ' read -r name kib _; do
    info[$name]=$((kib / 1024))
  done </proc/meminfo
  free=${info['Inactive(file)']}
  free=$((free + info[MemFree]))
  if ((free > info[MemAvailable])); then free=${info[MemAvailable]}; fi
  reserve=$((200 + info[MemTotal] / 20))
  echo "$((free > reserve ? free - reserve : 0))"
}

# Prints the MiB of heap that a live program holds. Its copy needs as much.
heap_of() {
  local process name kib _ most=0
  for process in /proc/[0-9]*; do
    read -r name 2>/dev/null <"$process/comm" || continue
    [ "$name" = "$1" ] || continue
    while read -r name kib _; do
      if [ "$name" = RssAnon: ] && ((kib > most)); then most=$kib; fi
    done <"$process/status"
  done
  echo "$((most / 1024))"
}

# Prints the MiB of etcd's database file, free pages included, or 0 if unknown.
# The API server knows it for an external etcd too, under one of three names.
database_size() {
  { kubectl --kubeconfig=/etc/kubernetes/admin.conf --cache-dir= \
    --request-timeout=30s get --raw /metrics 2>/dev/null || true; } |
    awk '/^(apiserver_storage_size|(apiserver_storage|etcd)_db_total_size_in)_bytes/ {
      if ($NF + 0 > most) most = $NF + 0
    } END { print (most ? int(most / 1048576) + 1 : 0) }'
}

# memory_limit DATABASE_MIB: prints the MiB that the rehearsal may use. It holds
# the snapshot and the restored database together, and then the database and the
# running programs. With a database of unknown size, it gets all that is free.
memory_limit() {
  local database=$1 available api_server etcd heaps need
  available=$(available_memory) || return
  api_server=$(heap_of kube-apiserver) || return
  etcd=$(heap_of etcd) || return
  heaps=$((api_server + etcd))
  need=$((400 + database + (heaps > database ? heaps : database)))
  if ((available < need)); then
    skip "It needs about $need MiB of memory for a database of $database MiB," \
      "and the node has $available MiB free."
  fi
  echo "$((database == 0 || available < 3 * need ? available : 3 * need))"
}
