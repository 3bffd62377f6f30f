# Sends new connections for the API's port to the standby.
# The port is rewritten after every firewall on the way in, and before any on the
# way out. So firewalls, kube-proxy and the CNI see only the API's own port, and
# allow exactly what they did before. The standby's port is closed to all but loopback.
table='inet kubeadm_upgrade_standby'
# One bit of a connection's mark says that it is the standby's.
bit=0x00200000
other_bits=0xffdfffff

# The kernel takes each port out again when its time is over.
set_of_ports() {
  local key='typeof tcp dport'
  # A set that nft 1.1.3 declares with `type` crashes an older nft, such as kube-proxy's,
  # in any command. Before 0.9.4 there is no `typeof`.
  nft --check "table $table { set $1 { $key; }; }" 2>/dev/null || key='type inet_service'
  echo "set $1 { $key; flags timeout; }"
}

diversion_rules() {
  local from=$1 to=$2
  cat <<END
table $table {
  $(set_of_ports diverted)
  chain input {
    type filter hook input priority 1000;
    ip daddr 127.0.0.0/8 accept
    ip6 daddr ::1 accept
    tcp dport $to drop
    tcp dport $from tcp flags & (syn | ack) == syn ct mark set ct mark & $other_bits
    tcp dport @diverted tcp flags & (syn | ack) == syn ct mark set ct mark | $bit
    tcp dport $from ct mark & $bit != 0 tcp dport set $to
  }
  chain output {
    type filter hook output priority -350;
    ip saddr 127.0.0.0/8 accept
    ip6 saddr ::1 accept
    tcp sport $to tcp sport set $from
  }
}
END
}

# The kernel ends the diversion unless it is renewed, so it cannot outlive our processes.
renew_diversion() {
  nft "flush set $table diverted; add element $table diverted { $1 timeout $((4 + ${SLOWNESS:-1}))s }"
}

# Renews it while the process $2 runs. With the trap, a renewal that has begun finishes
# before this ends. Otherwise it could come after end_diversion, and divert to a closed port.
keep_diverting() {
  trap 'exit 0' TERM
  while SLOWNESS=1 nap 1 && [ -e "/proc/$2" ]; do renew_diversion "$1"; done
}

# The standby keeps the connections that it has.
end_diversion() {
  nft "flush set $table diverted"
}

remove_diversion() {
  nft "delete table $table" 2>/dev/null || true
}
