# Restarts the kubelet, and clears away the packages that it came from. Those of
# later minors stay.
set -euo pipefail
: "${STAGING:?}" "${MINOR:?}" "${HELPER?}"

if [ -n "$HELPER" ]; then
  # The new kubelet restarts the static pods some seconds from now. It stops them
  # all together, so an API server without its etcd needs no grace.
  systemd-run --quiet --collect /bin/bash "$HELPER" 0 sleep 30
fi
# With --skip-phases kubeadm may not have written it, and it would look outdated.
touch --no-create /var/lib/kubelet/config.yaml
systemctl daemon-reload
systemctl restart kubelet
for folder in "$STAGING"/*; do
  IFS=. read -r _ minor _ <<<"${folder##*/}"
  if ((minor <= MINOR)); then rm -rf "$folder"; fi
done
