# stage
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'transaction lock' <<<"$said" || return; sleep 3; done; echo "$said"
}
packages() {
  patiently dnf5 -y '--disablerepo=*' --enablerepo=kubernetes '--setopt=disable_excludes=*' \
    --setopt=cachedir=$stage --setopt=keepcache=1 "$@"
}
sed -Ei --follow-symlinks 's#core:/stable:/v1\.[0-9]+#core:/stable:/v1.33#g' /etc/yum.repos.d/kubernetes.repo
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
packages install --setopt=tsflags=test 'kubeadm-1.33.4-*' 'kubelet-1.33.4-*' 'kubectl-1.33.4-*'
for name in kubeadm kubelet; do
  if [[ $(rpm -q $name) == $name-1.33.4-* ]]; then install -D /usr/bin/$name usr/bin/$name; continue; fi
  rpm2cpio "$(find . -name "$name-1.33.4-*.$(uname -m).rpm" | sort -V | tail -1)" | cpio -idu --quiet
done
touch complete
# done when
test -e /var/lib/kubeadm-upgrade/staged/1.33.4/complete && grep -F core:/stable:/v1.33 /etc/yum.repos.d/kubernetes.repo >/dev/null

# install kubeadm
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'transaction lock' <<<"$said" || return; sleep 3; done; echo "$said"
}
packages() {
  patiently dnf5 -y '--disablerepo=*' --enablerepo=kubernetes '--setopt=disable_excludes=*' \
    --setopt=cachedir=$stage --setopt=keepcache=1 "$@"
}
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
packages install 'kubeadm-1.33.4-*'
# done when
[[ $(rpm -q kubeadm) == kubeadm-1.33.4-* ]]

# go back
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'transaction lock' <<<"$said" || return; sleep 3; done; echo "$said"
}
packages() {
  patiently dnf5 -y '--disablerepo=*' --enablerepo=kubernetes '--setopt=disable_excludes=*' \
    --setopt=cachedir=$stage --setopt=keepcache=1 "$@"
}
sed -Ei --follow-symlinks 's#core:/stable:/v1\.[0-9]+#core:/stable:/v1.33#g' /etc/yum.repos.d/kubernetes.repo
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
packages install 'kubelet-1.33.4-*' 'kubectl-1.33.4-*'
# done when
[[ $(rpm -q kubelet) == kubelet-1.33.4-* ]] && [[ $(rpm -q kubectl) == kubectl-1.33.4-* ]]
