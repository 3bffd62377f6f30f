# Exits 0 while a standby API server takes this node's connections.
[ -e /run/kubeadm-upgrade-restart/serving ] || exit
systemctl is-active --quiet kubeadm-upgrade-restart
