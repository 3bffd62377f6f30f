# Prints what the node runs, the images of the manifests that kubeadm has kept,
# and the runtime's socket. It changes nothing, and omits what it cannot read.
source lib/programs.sh
source lib/manifests.sh

pid=$(systemctl show kubelet --property=MainPID)
echo "kubelet $(version_of kubelet "/proc/${pid#*=}/exe")"
for component in "${STATIC_PODS[@]}"; do
  for file in $(manifests_of "$component"); do
    if [[ $file == */kubeadm-backup-* ]]; then key=kept; else key=$component; fi
    echo "$key $(image_in "$file")"
  done
done
sockets=$(grep -ohs 'unix://[^" ]*' /var/lib/kubelet/{*.yaml,*.env})
echo "socket ${sockets##*$'\n'}"
