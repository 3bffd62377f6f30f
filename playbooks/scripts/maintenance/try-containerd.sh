# Starts the staged containerd on this node's configuration, and asks it whether
# it serves CRI. It gets empty storage in memory, and no network or process of the node's.
set -euo pipefail
: "${STAGE:?}" "${PROGRAM:?}" "${CONFIG:?}" "${VERSION:?}"
source lib/fail.sh
source lib/containerd-config.sh

new=$STAGE$PROGRAM
SOCKET=/run/trial.sock

# A configuration's imports are found from its own path, so the copy takes its place.
in_namespaces() {
  set -euo pipefail
  mount -t tmpfs -o mode=700 trial /run
  if [ -d /opt/nri ]; then mount -t tmpfs trial /opt/nri; fi
  before=$("$PROGRAM" --config "$CONFIG" config dump)
  if [ -f "$CONFIG" ]; then
    migrated "$CONFIG" >/run/config.toml
    mount --bind /run/config.toml "$CONFIG"
  fi
  after=$("$new" --config "$CONFIG" config dump)

  systemd='(SystemdCgroup|systemd_cgroup) = true'
  if [[ $before =~ $systemd && $VERSION != 1.* && $after != *'SystemdCgroup = true'* ]]; then
    fail "containerd $VERSION would not use systemd's cgroups. Set SystemdCgroup = true among runc's options in $CONFIG."
  fi
  if [[ $VERSION != 1.* && $after =~ runtime_type\ =\ .io\.containerd\.(runc\.v1|runtime\.v1) ]]; then
    fail "A file that $CONFIG imports names a shim that containerd $VERSION lacks. Use io.containerd.runc.v2."
  fi
  # A second daemon would take such storage for garbage.
  shared="(root_path|pool_name) = [\"'][^\"']|\\[proxy_plugins\\.|snapshotter = [\"'](btrfs|zfs)"
  if [[ $after =~ $shared ]]; then
    echo "containerd $VERSION reads $CONFIG. It was not started, since its snapshotter keeps storage of its own."
    return
  fi

  ip link set lo up
  "$new" --config "$CONFIG" --root /run/root --state /run/state --address "$SOCKET" --log-level warn >/run/log 2>&1 &
  until serves_cri "${new%/*}/ctr" 2>/dev/null; do
    if ((SECONDS > 20)) || ! kill -0 $! 2>/dev/null; then
      grep -Em 2 'level=(error|fatal)|failed to load plugin|^containerd:' /run/log >&2 || true
      fail "containerd $VERSION does not serve CRI with $CONFIG."
    fi
    sleep 0.2
  done
  echo "containerd $VERSION serves CRI with $CONFIG."
}

export PROGRAM CONFIG VERSION SOCKET new
export -f in_namespaces fail migrated serves_cri
unshare --mount --net --pid --fork --mount-proc bash -c in_namespaces
