# Restarts the kubelet, and clears away the packages that it came from. Those of
# later minors stay.
set -euo pipefail
: "${STAGING:?}" "${MINOR:?}" "${KIND:?}"
source lib/with-helper.sh

# With --skip-phases kubeadm may not have written it, and it would look outdated.
touch --no-create /var/lib/kubelet/config.yaml
systemctl daemon-reload
with_helper "$KIND" systemctl restart kubelet
for folder in "$STAGING"/*; do
  IFS=. read -r _ minor _ <<<"${folder##*/}"
  if ((minor <= MINOR)); then rm -rf "$folder"; fi
done
