### cp: rehearse-kubelet
/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubelet \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf \
  --config=/var/lib/kubelet/config.yaml \
  --container-runtime-endpoint=unix:///var/run/containerd/containerd.sock \
  --pod-infra-container-image=registry.k8s.io/pause:3.10 \
  --version

### cp: rehearse-manifests
/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm upgrade diff v1.33.4 --context-lines 1 |
  sed -En '/^(@@|---|\+\+\+)|^. +(image|path): /{p;d}; s/^(. +(- )?(--[a-z0-9-]+|\w+:)).*/\1/p'

### cp: images
/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm config images pull --config /dev/stdin <<<'apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.168.72.111
nodeRegistration:
  criSocket: unix:///run/crio/crio.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4
imageRepository: example.test/k8s
dns:
  imageTag: v1.11.3
proxy:
  disabled: true'
# done when
images=$(/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm config images list --config /dev/stdin <<<'apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.168.72.111
nodeRegistration:
  criSocket: unix:///run/crio/crio.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4
imageRepository: example.test/k8s
dns:
  imageTag: v1.11.3
proxy:
  disabled: true') || exit 1
for image in $images; do crictl -r unix:///run/crio/crio.sock inspecti "$image" >/dev/null 2>&1 || exit 1; done

### worker: rehearse-kubelet
/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubelet \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf \
  --config=/var/lib/kubelet/config.yaml \
  --container-runtime-endpoint=unix:///var/run/containerd/containerd.sock \
  --pod-infra-container-image=registry.k8s.io/pause:3.10 \
  --version

### worker: images
images=$(/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm config images list --config /dev/stdin <<<'apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.168.72.131
nodeRegistration:
  criSocket: unix:///run/crio/crio.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4
imageRepository: example.test/k8s
dns:
  imageTag: v1.11.3
proxy:
  disabled: true' | grep -E '/(coredns|pause):')
for image in $images; do
  crictl -r unix:///run/crio/crio.sock inspecti "$image" >/dev/null 2>&1 || crictl -r unix:///run/crio/crio.sock pull "$image"
done
# done when
images=$(/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm config images list --config /dev/stdin <<<'apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.168.72.131
nodeRegistration:
  criSocket: unix:///run/crio/crio.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4
imageRepository: example.test/k8s
dns:
  imageTag: v1.11.3
proxy:
  disabled: true' | grep -E '/(coredns|pause):') || exit 1
for image in $images; do crictl -r unix:///run/crio/crio.sock inspecti "$image" >/dev/null 2>&1 || exit 1; done
