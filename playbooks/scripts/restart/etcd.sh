# Shortens the time in which requests wait for this node's etcd. If any of this
# fails, they only wait longer.
source restart/common.sh
source restart/delay.sh

# The kubelet reports a static pod to the API before it starts it. With etcd
# down, that request hangs, and etcd would wait for itself. Closing the kubelet's
# connections fails the request. It may connect again at once, so this leaves nothing behind.
close_kubelet_connections() {
  local port kubelet address
  port=$(sed -nE 's#^ +server: https://.*:([0-9]+)/?$#\1#p' /etc/kubernetes/kubelet.conf)
  kubelet=$(systemctl show --property=MainPID --value kubelet)
  for address in $(ss -Htnp state established "dport = :${port:-443}" | awk "/pid=$kubelet,/ {print \$3}"); do
    ss -K state established "sport = :${address##*:} and dport = :${port:-443}" >/dev/null 2>&1
  done
}

# An etcd that is stopping has closed its port, and can wait 7 s for open watches.
# Requests have had time to finish when their connections are closed here.
wait_for_etcd_to_end() {
  local port=$1 listening most=0
  while [ -e "/proc/$pid" ]; do
    listening=$(ss -Hltn "sport = :$port" | wc -l)
    if ((listening >= most)); then
      most=$listening
    else
      nap 0.3
      ss -K state established "sport = :$port" >/dev/null 2>&1
      echo "Closed the connections of the etcd that is stopping."
    fi
    nap 0.1
  done
}

# The kubelet makes a new pod's cgroup just before that request. It may also put the
# pod off, or restart it, so this goes on every few seconds for as long as etcd is down.
watch_etcd_restarts() {
  # shellcheck disable=SC2034 # find_process sets them.
  local pid pod_uid pod_cgroup pods port known each waited
  until find_process etcd; do nap 0.5; done
  pods=${pod_cgroup%/*}
  port=$(flag_of listen-client-urls)
  port=${port##*:}
  delay_connections_to_closed_port "$port"
  while true; do
    known=$(echo "$pods"/*pod*)
    wait_for_etcd_to_end "$port"
    for ((waited = 1; ; waited++)); do
      if find_process etcd; then break; fi
      nap 0.1
      for each in "$pods"/*pod*; do
        if [[ $known != *"$each"* ]]; then waited=0; fi
      done
      ((waited % (24 / ${SLOWNESS:-1} + 1) == 0)) || continue
      known=$(echo "$pods"/*pod*)
      nap 0.1
      close_kubelet_connections
      echo "Closed the kubelet's connections to the API."
    done
    # The kernel's own tries grow further apart too. After this, the next comes in a second.
    ss -K state syn-sent "dport = :$port" >/dev/null 2>&1
    echo 'The new etcd runs.'
  done
}
