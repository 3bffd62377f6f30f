### cp: rehearse-kubelet
# kubeadm keeps its own flags in /var/lib/kubelet/kubeadm-flags.env; these are yours.
for file in /etc/default/kubelet /etc/sysconfig/kubelet; do [ ! -f $file ] || . $file; done
/var/lib/kubeadm-upgrade/staged/1.33/usr/bin/kubelet ${KUBELET_EXTRA_ARGS:-} --version

### cp: rehearse-manifests
/var/lib/kubeadm-upgrade/staged/1.33/usr/bin/kubeadm upgrade diff stable-1.33 --context-lines 1 |
  sed -En '/^(@@|---|\+\+\+)|^. +(image|path): /{p;d}; s/^(. +(- )?(--[a-z0-9-]+|\w+:)).*/\1/p'

### cp: images
/var/lib/kubeadm-upgrade/staged/1.33/usr/bin/kubeadm config images pull --kubernetes-version stable-1.33
# done when
images=$(/var/lib/kubeadm-upgrade/staged/1.33/usr/bin/kubeadm config images list --kubernetes-version stable-1.33) || exit 1
for image in $images; do crictl inspecti "$image" >/dev/null 2>&1 || exit 1; done

### worker: rehearse-kubelet
# kubeadm keeps its own flags in /var/lib/kubelet/kubeadm-flags.env; these are yours.
for file in /etc/default/kubelet /etc/sysconfig/kubelet; do [ ! -f $file ] || . $file; done
/var/lib/kubeadm-upgrade/staged/1.33/usr/bin/kubelet ${KUBELET_EXTRA_ARGS:-} --version

### worker: images
images=$(/var/lib/kubeadm-upgrade/staged/1.33/usr/bin/kubeadm config images list --kubernetes-version stable-1.33 | grep -E '/(kube-proxy|coredns|pause):')
for image in $images; do
  crictl inspecti "$image" >/dev/null 2>&1 || crictl pull "$image"
done
# done when
images=$(/var/lib/kubeadm-upgrade/staged/1.33/usr/bin/kubeadm config images list --kubernetes-version stable-1.33 | grep -E '/(kube-proxy|coredns|pause):') || exit 1
for image in $images; do crictl inspecti "$image" >/dev/null 2>&1 || exit 1; done
