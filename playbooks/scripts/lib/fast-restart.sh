# fast-restart GRACE COMMAND...
# Runs the command, and meanwhile ends this node's API server once it serves
# nobody. It holds no state, and etcd is never signalled. There are two cases:
# - It has closed its port, and would linger on open watches for 30 s.
# - Its only etcd has been gone for GRACE seconds. It would let requests hang,
#   the kubelet's too, which delays the new etcd by 34 s.
grace=$1
shift

listener() {
  if [[ $sockets =~ \(\(\"$1\",pid=([0-9]+) ]]; then
    echo "${BASH_REMATCH[1]}"
  fi
}

api_is_alive() {
  grep -qsx kube-apiserver "/proc/$api/comm"
}

# One that has started since is waiting for the next etcd. Ending it would only
# lengthen the kubelet's back-off.
only_etcd_is_gone() {
  [ "$api" = "$api_of_etcd" ] || return
  [ -n "$etcd_seen" ] && ((SECONDS - etcd_seen > grace)) || return
  [ ! -e "/proc/$etcd" ] || return
  grep -qzxF -- --etcd-servers=https://127.0.0.1:2379 "/proc/$api/cmdline"
}

end_api_after() {
  sleep "$1"
  if api_is_alive; then
    echo "Ending API server $api: $2"
    kill -KILL "$api"
  fi
}

api=
api_of_etcd=
etcd=
etcd_seen=
while sleep 0.3 && kill -0 $$ 2>/dev/null && sockets=$(ss -Hltnp); do
  listening=$(listener etcd)
  etcd=${listening:-$etcd}
  if [ -n "$etcd" ] && [ -e "/proc/$etcd" ]; then etcd_seen=$SECONDS; fi
  if api_is_alive && [[ $sockets != *"pid=$api,"* ]]; then
    end_api_after 3 'it has closed its port'
  elif api_is_alive && only_etcd_is_gone; then
    kill -TERM "$api" && end_api_after 2 'its only etcd has stopped'
    etcd_seen=
  fi
  api=$(listener kube-apiserver)
  if [ -n "$listening" ]; then api_of_etcd=$api; fi
done &
trap 'kill $! 2>/dev/null' EXIT
"$@"
