# Prints each reason why this control plane could not run a standby API server,
# and whether its kernel is known to lack what `ss -K` needs.
source restart/obstacles.sh
if [ -e "$manifests/kube-apiserver.yaml" ]; then
  standby_obstacles | sed 's/^/obstacle /'
  if zgrep -qs 'CONFIG_INET_DIAG_DESTROY is not set' /proc/config.gz "/boot/config-$(uname -r)"; then
    echo 'closes-sockets no'
  fi
fi
