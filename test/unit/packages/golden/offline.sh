# stage
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
sed -Ei --follow-symlinks 's#core:/stable:/v1\.[0-9]+#core:/stable:/v1.33#g' /etc/apt/sources.list.d/kubernetes.list
patiently apt-get update --no-list-cleanup -o Dir::Etc::SourceList=/etc/apt/sources.list.d/kubernetes.list -o Dir::Etc::SourceParts=- || true
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.33; mkdir -p $stage; cd $stage
apt-get download 'kubeadm=1.33.*' 'kubelet=1.33.*' 'kubectl=1.33.*'
for package in kubeadm_*.deb kubelet_*.deb; do dpkg-deb --extract "$package" .; done
apt-get install --download-only -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Debug::NoLocking=1 -o Dir::Cache::Archives=$stage 'kubeadm=1.33.*' 'kubelet=1.33.*' 'kubectl=1.33.*'
touch complete
# done when
test -e /var/lib/kubeadm-upgrade/staged/1.33/complete && apt-cache madison kubeadm | grep -F ' 1.33.'

# install kubeadm
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
stage=/var/lib/kubeadm-upgrade/staged/1.33; mkdir -p $stage; cd $stage
holds=/var/lib/kubeadm-upgrade/apt-holds && apt-mark showhold >>$holds
trap '[ ! -s $holds ] || patiently apt-mark hold $(sort -u $holds); rm $holds' EXIT
patiently dpkg --force-confold --configure --pending || true
patiently apt-get install -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Dpkg::Options::=--force-confold -o Dir::Cache::Archives=$stage 'kubeadm=1.33.*'
# done when
test ! -e /var/lib/kubeadm-upgrade/apt-holds && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubeadm) == 'installed 1.33.'* ]]

# go back
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
sed -Ei --follow-symlinks 's#core:/stable:/v1\.[0-9]+#core:/stable:/v1.33#g' /etc/apt/sources.list.d/kubernetes.list
patiently apt-get update --no-list-cleanup -o Dir::Etc::SourceList=/etc/apt/sources.list.d/kubernetes.list -o Dir::Etc::SourceParts=- || true
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.33; mkdir -p $stage; cd $stage
holds=/var/lib/kubeadm-upgrade/apt-holds && apt-mark showhold >>$holds
trap '[ ! -s $holds ] || patiently apt-mark hold $(sort -u $holds); rm $holds' EXIT
patiently dpkg --force-confold --configure --pending || true
patiently apt-get install -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Dpkg::Options::=--force-confold -o Dir::Cache::Archives=$stage 'kubelet=1.33.*' 'kubectl=1.33.*'
# done when
test ! -e /var/lib/kubeadm-upgrade/apt-holds && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubelet) == 'installed 1.33.'* ]] && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubectl) == 'installed 1.33.'* ]]
