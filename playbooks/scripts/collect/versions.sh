# Prints the versions of the programs on disk, which may differ from those that run,
# how far the kubelet's settings have followed them, and the node's backups.
: "${STAGING:?}" "${BACKUPS:?}"

echo "kubeadm $(kubeadm version -o short)"
echo "kubelet $(kubelet --version)"
echo "kubectl $(KUBECONFIG=/dev/null kubectl version --client -o yaml | grep -m1 gitVersion)"

# Every `kubeadm upgrade` writes this file. A package keeps a file's mtime, so its ctime is compared.
describe_settings() {
  local settings=/var/lib/kubelet/config.yaml newer written pid age
  newer=$(find -L "$(command -v kubeadm)" -newercc "$settings") || return 0
  if [ -n "$newer" ]; then
    echo 'settings outdated'
  elif compgen -G "$STAGING/*/complete" >/dev/null; then
    # An apply has begun on this node, and has not restarted the kubelet.
    written=$(stat -Lc %Z "$settings") || return 0
    pid=$(systemctl show kubelet --property=MainPID) || return 0
    age=$(ps -o etimes= -p "${pid#*=}") || return 0
    if (($(date +%s) - age < written - 1)); then echo 'settings not-loaded'; fi
  fi
}
describe_settings

# A mark of upgrade/configure-kubelet.sh counts only while the settings are as that kubeadm wrote them.
for mark in "$STAGING"/*/configured; do
  folder=${mark%/*}
  if sha256sum --check --status "$mark" 2>/dev/null; then echo "configured-by ${folder##*/}"; fi
done

(
source backup/list.sh
) || true
