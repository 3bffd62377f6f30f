### cp: rehearse-kubelet
/var/lib/kubeadm-upgrade/staged/1.34.3/usr/bin/kubelet \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf \
  --config=/var/lib/kubelet/config.yaml \
  --pod-infra-container-image=registry.k8s.io/pause:3.10 \
  --version

### cp: rehearse-manifests
/var/lib/kubeadm-upgrade/staged/1.34.3/usr/bin/kubeadm upgrade diff v1.34.3 --context-lines 1 |
  sed -En '/^(@@|---|\+\+\+)|^. +(image|path): /{p;d}; s/^(. +(- )?(--[a-z0-9-]+|\w+:)).*/\1/p'

### cp: images
/var/lib/kubeadm-upgrade/staged/1.34.3/usr/bin/kubeadm config images pull --kubernetes-version v1.34.3 --cri-socket unix:///run/containerd/containerd.sock
# done when
images=$(/var/lib/kubeadm-upgrade/staged/1.34.3/usr/bin/kubeadm config images list --kubernetes-version v1.34.3) || exit 1
for image in $images; do ctr -n k8s.io images ls -q | grep -xF "$image" >/dev/null || exit 1; done

### worker: rehearse-kubelet
/var/lib/kubeadm-upgrade/staged/1.34.3/usr/bin/kubelet \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf \
  --config=/var/lib/kubelet/config.yaml \
  --pod-infra-container-image=registry.k8s.io/pause:3.10 \
  --version

### worker: images
images=$(/var/lib/kubeadm-upgrade/staged/1.34.3/usr/bin/kubeadm config images list --kubernetes-version v1.34.3 | grep -E '/(kube-proxy|coredns|pause):')
for image in $images; do
  ctr -n k8s.io images ls -q | grep -xF "$image" >/dev/null || ctr -n k8s.io images pull "$image" >/dev/null
done
# done when
images=$(/var/lib/kubeadm-upgrade/staged/1.34.3/usr/bin/kubeadm config images list --kubernetes-version v1.34.3 | grep -E '/(kube-proxy|coredns|pause):') || exit 1
for image in $images; do ctr -n k8s.io images ls -q | grep -xF "$image" >/dev/null || exit 1; done
