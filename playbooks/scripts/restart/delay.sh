# Makes a new connection wait for a moment, where it would otherwise fail. Without
# nft, none of this happens.
source restart/common.sh
source restart/diversion.sh
delay_table='inet kubeadm_upgrade_delay'

# After each refused connection the API server waits longer: it tries etcd again 1, 2.6,
# 5.2, 9.3 and 16 s after that ended. So the closed port does not answer this node, and the
# first try lasts until etcd is back. Only a closed port's reset has the sequence number 0.
delay_connections_to_closed_port() {
  nft --file - <<END
table $delay_table {
  chain output {
    type filter hook output priority 0;
    oif lo tcp sport $1 tcp flags & rst == rst tcp sequence 0 drop
  }
}
END
}

# With several control planes. The set is empty until delay_api_connections.
prepare_api_delay() {
  nft --file - <<END
table $delay_table {
  $(set_of_ports delayed)
  chain input {
    type filter hook input priority 0;
    ip daddr 127.0.0.0/8 accept
    tcp dport @delayed tcp flags & (syn | ack) == syn drop
  }
}
END
}

# An API server that stops answers 503 on a connection that it has only just accepted.
# So for a second it gets none, and a load balancer takes them to another.
delay_api_connections() {
  [ "$WITH_STANDBY" = false ] || return
  nft "flush set $delay_table delayed; add element $delay_table delayed { $api_port timeout 1s }"
}

# A kubelet that has just started can take some seconds to stop a pod.
delay_api_connections_until_closed() {
  for _ in {1..12}; do
    [ -n "$(ss -Hltn "sport = :$api_port")" ] && delay_api_connections || return 0
    nap 0.4
  done
}

remove_delays() {
  nft "delete table $delay_table" 2>/dev/null || true
}
