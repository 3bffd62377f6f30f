source lib/overlay.sh
source rehearsal/shared.sh

require_tools() {
  local tool
  for tool in kubectl systemd-run unshare nsenter chroot findmnt ip flock awk; do
    command -v "$tool" >/dev/null || skip "The node has no $tool."
  done
  if [[ $(unshare --help) != *--kill-child* ]]; then
    skip "The node's util-linux is older than 2.32."
  fi
}

lock_rehearsal() {
  install -d -m 700 "$FOLDER"
  exec 8>"$FOLDER/lock"
  flock --nonblock 8 || skip 'Another rehearsal is running on this node.'
}

# Prints a script that calls one of our functions in another shell.
as_script() {
  echo 'set -euo pipefail; exec 9>&1; hop='
  declare -p FOLDER VERSIONS SOCKET ETCD_IS_EXTERNAL pids extra_seconds slowness \
    "${inputs[@]}"
  declare -f
  printf '%q ' "$@"
  echo '</dev/null'
}

# timeout is process 1 there, so that the kernel ends all the rest with it. The
# copy holds every Secret, so it may not be swapped to a disk.
run_sandbox() {
  local mib=$1 code cores status=0
  local seconds=$(((DEADLINE + extra_seconds * ${#VERSIONS[@]}) * slowness))
  code=$(as_script "$2")
  cores=$(nproc)
  systemd-run --quiet --scope --collect --slice=-.slice \
    --description='kubeadm-upgrade rehearsal' --property="MemoryMax=${mib}M" \
    --property=MemorySwapMax=0 \
    --property="CPUQuota=$((cores > 4 ? 200 : 100))%" --property=CPUWeight=10 \
    nice -n 19 unshare --mount --propagation slave --net --ipc --uts \
    --pid --fork --kill-child --mount-proc \
    timeout --foreground --signal=KILL "$seconds" bash <<<"$code" \
    7</proc/self/ns/net || status=$?
  case $status in
    0 | 76) ;;
    124 | 137 | 143) skip "It ran out of its $mib MiB or its $seconds s." ;;
    *) exit "$status" ;;
  esac
}

# Ends the rehearsal after a fault that leaves nothing more to try.
stop_here() {
  exit 76
}

# Only what reads the live cluster uses this, and only until seal_sandbox.
on_host_network() {
  nsenter --net=/proc/self/fd/7 "$@"
}

# An overlay of a folder, with whatever is mounted inside it.
overlay_tree() {
  local from to=$2 inner
  from=$(readlink -f "$1")
  overlay "$from" "$to"
  while read -r inner; do
    if [[ $inner != "$from"/* || $inner == "$FOLDER"/* ]]; then
      continue
    elif [ -d "$inner" ]; then
      overlay "$inner" "$to${inner#"$from"}"
    elif [ -f "$inner" ]; then
      cp "$inner" "$to${inner#"$from"}"
    fi
  done <"$work/mounts"
}

# Prints a file of our own memory cgroup, by its name in cgroup v2 or else v1.
cgroup_value() {
  local _ controllers path
  while IFS=: read -r _ controllers path; do
    if [ "$controllers" = memory ]; then
      cat "/sys/fs/cgroup/memory$path/$2"
    elif [ -z "$controllers" ] && [ -e "/sys/fs/cgroup$path/$1" ]; then
      cat "/sys/fs/cgroup$path/$1"
    fi
  done </proc/self/cgroup
}

enter_sandbox() {
  local limit
  limit=$(cgroup_value memory.max memory.limit_in_bytes)
  [[ $limit =~ ^[0-9]{1,15}$ ]] || skip 'Its memory cannot be limited here.'
  echo 1000 >/proc/self/oom_score_adj
  trap 'note memory "" "$(cgroup_value memory.peak memory.max_usage_in_bytes)"' EXIT
  use_memory
  findmnt --list --noheadings --output TARGET >"$work/mounts"
  cd "$work" || exit
  mkdir logs
  export HOME=$work TMPDIR=$work
}

# From here on nothing can be written to the node, or sent from it. The node's
# addresses are on loopback, so that each program can listen where it is told to.
seal_sandbox() {
  local _ address addresses target
  # With IPVS, the node also has the address of every Service.
  addresses=$(on_host_network ip -oneline address show scope global | sed '/ kube-ipvs0 /d')
  exec 7<&-
  ip link set lo up
  while read -r _ _ _ address _; do
    ip address replace "${address%/*}" dev lo
  done <<<"$addresses"
  # kubeadm wants to see a default route. The rule refuses whatever would take it.
  ip route add default dev lo
  ip rule add unreachable priority 1
  while read -r target; do
    [ "$target" != "$work" ] || continue
    mount -o remount,bind,ro "$target" 2>/dev/null || true
  done <"$work/mounts"
  for target in / /etc/kubernetes /var/lib/kubelet /var/lib /var/log /run; do
    [ ! -w "$target" ] || skip "$target cannot be made read-only for it."
  done
  mkdir -p host/etc/kubernetes host/var/lib/kubelet
  overlay_tree /etc/kubernetes host/etc/kubernetes
  overlay /var/lib/kubelet host/var/lib/kubelet
}

# Runs kubeadm or the kubelet on the overlays, with no socket of the node's.
on_overlays() {
  local status=0
  # shellcheck disable=SC2016
  unshare --mount bash -ec '
    mount --rbind host/etc/kubernetes /etc/kubernetes
    mount --rbind host/var/lib/kubelet /var/lib/kubelet
    mount -t tmpfs rehearsal /run
    exec "$@"' bash timeout "$((60 * slowness))" "$@" || status=$?
  case $status in
    124 | 137) skip "It ran out of time or memory for ${1##*/}." ;;
    *) return "$status" ;;
  esac
}
