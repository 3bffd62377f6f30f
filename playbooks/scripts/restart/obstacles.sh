source restart/common.sh
source restart/diversion.sh

# Prints each reason why this node cannot run a standby API server. It changes nothing.
standby_obstacles() {
  local pid program used_kib free_kib
  for program in nft nsenter kubectl ss; do
    command -v "$program" >/dev/null || echo "$program is not installed"
  done
  if command -v nft >/dev/null && ! diversion_rules 1 2 | nft --check --file - 2>/dev/null; then
    echo 'its kernel refuses our nftables rules'
  fi
  if ! find_process kube-apiserver; then
    echo 'no API server runs there'
    return
  fi
  if [[ $(flag_of bind-address) != @(|0.0.0.0|::) ]]; then echo 'its API server has a --bind-address'; fi
  used_kib=$(awk '/^RssAnon:/ {print $2}' "/proc/$pid/status")
  free_kib=$(awk '/^MemAvailable:/ {print $2}' /proc/meminfo)
  # The kubelet evicts pods below 100 MiB.
  if ((free_kib < used_kib + 200 * 1024)); then
    echo "it has $((free_kib / 1024)) MiB of free memory, and needs $((used_kib / 1024 + 200)) MiB"
  fi
}
