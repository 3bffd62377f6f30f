# stage
fetch() {
  curl -fsSL --netrc-optional --retry 3 --remote-name-all https://dl.k8s.io/release/v1.33.4/bin/linux/arm64/"$1"{,.sha256}
  echo "$(head -c 64 "$1.sha256")  $1" | sha256sum --check
  install -D "$1" "usr/bin/$1"; rm "$1"
}
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
fetch kubeadm; usr/bin/kubeadm version -o short | grep -wF v1.33.4 || { echo 'This kubeadm is not 1.33.4.' >&2; exit 1; }
fetch kubelet; usr/bin/kubelet --version | grep -wF v1.33.4 || { echo 'This kubelet is not 1.33.4.' >&2; exit 1; }
fetch kubectl; usr/bin/kubectl version --client | grep -wF v1.33.4 || { echo 'This kubectl is not 1.33.4.' >&2; exit 1; }
touch complete
# done when
test -e /var/lib/kubeadm-upgrade/staged/1.33.4/complete

# install kubeadm
replace() { install "$1" "$2.new"; sync "$2.new"; mv -fZ "$2.new" "$2"; }
if ! /opt/bin/kubeadm version -o short | grep -wF v1.33.4; then
  install -D /opt/bin/kubeadm /var/lib/kubeadm-upgrade/previous/kubeadm
  replace /var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm /opt/bin/kubeadm
fi
# done when
/opt/bin/kubeadm version -o short | grep -wF v1.33.4

# go back
replace() { install "$1" "$2.new"; sync "$2.new"; mv -fZ "$2.new" "$2"; }
fetch() {
  curl -fsSL --netrc-optional --retry 3 --remote-name-all https://dl.k8s.io/release/v1.33.4/bin/linux/arm64/"$1"{,.sha256}
  echo "$(head -c 64 "$1.sha256")  $1" | sha256sum --check
  install -D "$1" "usr/bin/$1"; rm "$1"
}
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
if /var/lib/kubeadm-upgrade/previous/kubelet --version | grep -wF v1.33.4; then replace /var/lib/kubeadm-upgrade/previous/kubelet /opt/bin/kubelet
elif ! /opt/bin/kubelet --version | grep -wF v1.33.4; then fetch kubelet; replace usr/bin/kubelet /opt/bin/kubelet; fi
if [ -e /var/lib/kubeadm-upgrade/previous/kubectl ] && ! /opt/bin/kubectl version --client | grep -wF v1.33.4; then
  replace /var/lib/kubeadm-upgrade/previous/kubectl /opt/bin/kubectl
fi
# done when
/opt/bin/kubelet --version | grep -wF v1.33.4 && /opt/bin/kubectl version --client | grep -wF v1.33.4
