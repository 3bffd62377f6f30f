### 1.33.4/first-gates (gates)
retry() { local end=$((SECONDS + 180)); until "$@"; do ((SECONDS < end)) || return 1; sleep 2; done; }
retry kubectl -n kube-system wait pod -l tier=control-plane --for=condition=Ready --timeout=20s
leases() { kubectl -n kube-system get lease kube-scheduler kube-controller-manager --no-headers -o custom-columns=:.spec.renewTime; }
renewed() { old=$(leases) && sleep 5 && new=$(leases) && ! grep -qF "$old" <<<"$new" && kubectl get --raw /readyz; }
retry renewed
retry kubectl -n kube-system rollout status daemonset/kube-proxy --timeout=20s
retry kubectl -n kube-system rollout status deployment/coredns --timeout=20s
probes() { echo 'apiVersion: apps/v1
kind: DaemonSet
metadata: {name: upgrade-probe}
spec: {selector: {matchLabels: {kubeadm-upgrade/probe: runbook}}, template: {metadata: {labels: {kubeadm-upgrade/probe: runbook}}, spec: {
  nodeSelector: {kubernetes.io/os: linux}, tolerations: [{operator: Exists}], terminationGracePeriodSeconds: 0,
  containers: [{name: probe, image: "registry.k8s.io/e2e-test-images/busybox:1.36.1-1", command: [httpd, -f, -p, "8080", -h, /dev/shm],
    securityContext: {runAsNonRoot: true, runAsUser: 65534, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}]}}}' | kubectl -n kube-system apply -f - && kubectl -n kube-system rollout status daemonset/upgrade-probe --timeout=20s; }
traffic() {
  dns=$(kubectl -n kube-system get service,pods -l k8s-app=kube-dns -o jsonpath='{..clusterIP} {..podIP}') &&
    peers=$(kubectl -n kube-system get pods -l kubeadm-upgrade/probe=runbook -o jsonpath='{..podIP}') && pods=$(kubectl -n kube-system get pods -l kubeadm-upgrade/probe=runbook -o name) && [ -n "$pods" ] || return
  for pod in $pods; do kubectl -n kube-system exec "$pod" -- sh -ec 'for ip in $1; do nslookup kubernetes.default.svc.cluster.local $ip; done; nc -w 4 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT; for ip in $2; do nc -w 4 $ip 8080; done' - "$dns" "$peers" >/dev/null || return; done
}
retry probes && retry traffic && passed=true || passed=false
retry kubectl -n kube-system delete daemonset upgrade-probe --ignore-not-found --cascade=foreground
$passed

### 1.33.4/cp/download (shell)
# done when: test -e /var/lib/kubeadm-upgrade/staged/1.33.4/complete && apt-cache madison kubeadm | grep -F ' 1.33.4-'
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
sed -Ei --follow-symlinks 's#core:/stable:/v1\.[0-9]+#core:/stable:/v1.33#g' /etc/apt/sources.list.d/kubernetes.list
patiently apt-get update --no-list-cleanup -o Dir::Etc::SourceList=/etc/apt/sources.list.d/kubernetes.list -o Dir::Etc::SourceParts=- || true
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
apt-get download 'kubeadm=1.33.4-*' 'kubelet=1.33.4-*' 'kubectl=1.33.4-*'
for package in kubeadm_*.deb kubelet_*.deb; do dpkg-deb --extract "$package" .; done
apt-get install --download-only -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Debug::NoLocking=1 -o Dir::Cache::Archives=$stage 'kubeadm=1.33.4-*' 'kubelet=1.33.4-*' 'kubectl=1.33.4-*'
touch complete

### 1.33.4/cp/rehearse-kubelet (shell)
# kubeadm keeps its own flags in /var/lib/kubelet/kubeadm-flags.env; these are yours.
for file in /etc/default/kubelet /etc/sysconfig/kubelet; do [ ! -f $file ] || . $file; done
/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubelet ${KUBELET_EXTRA_ARGS:-} --version

### 1.33.4/cp/rehearse-manifests (shell)
/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm upgrade diff v1.33.4 --context-lines 1 |
  sed -En '/^(@@|---|\+\+\+)|^. +(image|path): /{p;d}; s/^(. +(- )?(--[a-z0-9-]+|\w+:)).*/\1/p'

### 1.33.4/cp/images (shell)
# done when: images=$(/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm config images list --kubernetes-version v1.33.4) || exit 1
#   for image in $images; do crictl inspecti "$image" >/dev/null 2>&1 || exit 1; done
/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm config images pull --kubernetes-version v1.33.4

### 1.33.4/cp/fast-restart (shell)
mkdir -p /var/lib/kubeadm-upgrade
cat >/var/lib/kubeadm-upgrade/fast-restart <<'END'
# fast-restart GRACE COMMAND: runs the command, and meanwhile ends this node's API server once it can no
# longer serve, because it has closed its port or because its only etcd has been gone for GRACE seconds.
listener() { sed -n "s/.*((\"$1\",pid=\([0-9]*\).*/\1/p" <<<"$sockets" | sed -n 1p; }
alive() { grep -qsx kube-apiserver "/proc/$api/comm"; }
end() { sleep "$1"; if alive; then echo "Ending API server $api: $2"; kill -KILL "$api"; fi; }
api= etcd= etcd_seen=
while sleep 0.3 && kill -0 $$ 2>/dev/null && sockets=$(ss -Hltnp); do
  [ -z "$(listener etcd)" ] || etcd=$(listener etcd)
  if [ -n "$etcd" ] && [ -e "/proc/$etcd" ]; then etcd_seen=$SECONDS; fi
  if alive && ! grep -q "pid=$api," <<<"$sockets"; then
    end 3 'it has closed its port'
  elif alive && [ -n "$etcd_seen" ] && ((SECONDS - etcd_seen > $1)) && [ ! -e "/proc/$etcd" ] &&
    grep -qzxF -- --etcd-servers=https://127.0.0.1:2379 "/proc/$api/cmdline"; then
    kill -TERM "$api" && end 2 'its only etcd has stopped'
    etcd_seen=
  fi
  api=$(listener kube-apiserver)
done &
trap 'kill $! 2>/dev/null' EXIT
"${@:2}"
END

### 1.33.4/worker/download (shell)
# done when: test -e /var/lib/kubeadm-upgrade/staged/1.33.4/complete && apt-cache madison kubeadm | grep -F ' 1.33.4-'
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
sed -Ei --follow-symlinks 's#core:/stable:/v1\.[0-9]+#core:/stable:/v1.33#g' /etc/apt/sources.list.d/kubernetes.list
patiently apt-get update --no-list-cleanup -o Dir::Etc::SourceList=/etc/apt/sources.list.d/kubernetes.list -o Dir::Etc::SourceParts=- || true
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
apt-get download 'kubeadm=1.33.4-*' 'kubelet=1.33.4-*' 'kubectl=1.33.4-*'
for package in kubeadm_*.deb kubelet_*.deb; do dpkg-deb --extract "$package" .; done
apt-get install --download-only -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Debug::NoLocking=1 -o Dir::Cache::Archives=$stage 'kubeadm=1.33.4-*' 'kubelet=1.33.4-*' 'kubectl=1.33.4-*'
touch complete

### 1.33.4/worker/rehearse-kubelet (shell)
# kubeadm keeps its own flags in /var/lib/kubelet/kubeadm-flags.env; these are yours.
for file in /etc/default/kubelet /etc/sysconfig/kubelet; do [ ! -f $file ] || . $file; done
/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubelet ${KUBELET_EXTRA_ARGS:-} --version

### 1.33.4/worker/images (shell)
# done when: images=$(/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm config images list --kubernetes-version v1.33.4 | grep -E '/(pause):') || exit 1
#   for image in $images; do crictl inspecti "$image" >/dev/null 2>&1 || exit 1; done
images=$(/var/lib/kubeadm-upgrade/staged/1.33.4/usr/bin/kubeadm config images list --kubernetes-version v1.33.4 | grep -E '/(pause):')
for image in $images; do
  crictl inspecti "$image" >/dev/null 2>&1 || crictl pull "$image"
done

### 1.33.4/worker/backup (shell)
# done when: test -e /var/lib/kubeadm-upgrade/backups/1.33.4/SHA256SUMS && test ! -e /var/lib/kubeadm-upgrade/backups/1.33.4/rolled-back
dir=/var/lib/kubeadm-upgrade/backups/1.33.4
rm -rf "$dir.partial" && install -d -m 700 /var/lib/kubeadm-upgrade/backups "$dir.partial"
cd "$dir.partial"
printf "kubeadm %s\nkubelet %s\n" "$(kubeadm version -o short)" "$(kubelet --version | cut -d" " -f2)" >versions
tar -cf kubelet.tar -C /var/lib/kubelet $(cd /var/lib/kubelet && ls -d *.yaml *.env)
for archive in *.tar; do tar -tf "$archive" >/dev/null; done
sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS . && chmod go= -- * && sync -f .
if [ -e "$dir/rolled-back" ]; then mv -T "$dir" "$dir-rolled-back-$(date +%s)"; fi
cd .. && mv -T "$dir.partial" "$dir"
ls -t -- */SHA256SUMS | sed '\#^1.33.4/#d' | tail -n +3 | cut -d/ -f1 | xargs -r rm -rf --

### 1.33.4/cp/backup (shell)
# done when: test -e /var/lib/kubeadm-upgrade/backups/1.33.4/SHA256SUMS && test ! -e /var/lib/kubeadm-upgrade/backups/1.33.4/rolled-back
dir=/var/lib/kubeadm-upgrade/backups/1.33.4
rm -rf "$dir.partial" && install -d -m 700 /var/lib/kubeadm-upgrade/backups "$dir.partial"
cd "$dir.partial"
printf "kubeadm %s\nkubelet %s\n" "$(kubeadm version -o short)" "$(kubelet --version | cut -d" " -f2)" >versions
tar -cf kubelet.tar -C /var/lib/kubelet $(cd /var/lib/kubelet && ls -d *.yaml *.env)
tar -chf kubernetes.tar -C / --exclude=etc/kubernetes/tmp etc/kubernetes
printf '%s\n' '{"formatVersion":1,"from":"1.32.3","to":"1.33.4","etcd":"stacked","nodes":[{"name":"cp","address":"192.0.2.10","controlPlane":true},{"name":"worker","address":"192.0.2.11","controlPlane":false}]}' >backup.json
root=/proc/$(ss -Hltnp 'sport = :2379' | grep -o 'pid=[0-9]*' | sed -n '1s/pid=//p')/root && tools=$root/usr/local/bin
inside=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml)
for path in "$inside" $(sed -n 's/^ *path: //p' /etc/kubernetes/manifests/etcd.yaml); do if [ "$path" -ef "$root$inside" ]; then echo "$path" >etcd-data-dir; fi; done
cat etcd-data-dir
cp "$tools/etcdctl" . && if [ -e "$tools/etcdutl" ]; then cp "$tools/etcdutl" .; else ln -s etcdctl etcdutl; fi
client=(./etcdctl --endpoints=https://127.0.0.1:2379 --cacert=/etc/kubernetes/pki/etcd/ca.crt --cert=/etc/kubernetes/pki/etcd/healthcheck-client.crt --key=/etc/kubernetes/pki/etcd/healthcheck-client.key)
"${client[@]}" member list >etcd-members
"${client[@]}" snapshot save etcd.db
./etcdutl snapshot status etcd.db
for archive in *.tar; do tar -tf "$archive" >/dev/null; done
sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS . && chmod go= -- * && sync -f .
if [ -e "$dir/rolled-back" ]; then mv -T "$dir" "$dir-rolled-back-$(date +%s)"; fi
cd .. && mv -T "$dir.partial" "$dir"
ls -t -- */SHA256SUMS | sed '\#^1.33.4/#d' | tail -n +3 | cut -d/ -f1 | xargs -r rm -rf --

### 1.33.4/cp/install-kubeadm (shell)
# done when: test ! -e /var/lib/kubeadm-upgrade/apt-holds && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubeadm) == 'installed 1.33.4-'* ]]
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
holds=/var/lib/kubeadm-upgrade/apt-holds && apt-mark showhold >>$holds
trap '[ ! -s $holds ] || patiently apt-mark hold $(sort -u $holds); rm $holds' EXIT
patiently dpkg --force-confold --configure --pending || true
patiently apt-get install -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Dpkg::Options::=--force-confold -o Dir::Cache::Archives=$stage 'kubeadm=1.33.4-*'

### 1.33.4/cp/quorum-gate (gates)
retry() { local end=$((SECONDS + 180)); until "$@"; do ((SECONDS < end)) || return 1; sleep 2; done; }
retry kubectl -n kube-system wait pod -l tier=control-plane --for=condition=Ready --timeout=20s
leases() { kubectl -n kube-system get lease kube-scheduler kube-controller-manager --no-headers -o custom-columns=:.spec.renewTime; }
renewed() { old=$(leases) && sleep 5 && new=$(leases) && ! grep -qF "$old" <<<"$new" && kubectl get --raw /readyz; }
retry renewed

### 1.33.4/cp/kubeadm (shell)
bash /var/lib/kubeadm-upgrade/fast-restart 12 kubeadm upgrade apply v1.33.4 --yes

### 1.33.4/cp/gates (gates)
retry() { local end=$((SECONDS + 180)); until "$@"; do ((SECONDS < end)) || return 1; sleep 2; done; }
retry kubectl -n kube-system wait pod -l tier=control-plane --for=condition=Ready --timeout=20s
leases() { kubectl -n kube-system get lease kube-scheduler kube-controller-manager --no-headers -o custom-columns=:.spec.renewTime; }
renewed() { old=$(leases) && sleep 5 && new=$(leases) && ! grep -qF "$old" <<<"$new" && kubectl get --raw /readyz; }
retry renewed
retry kubectl -n kube-system rollout status daemonset/kube-proxy --timeout=20s
retry kubectl -n kube-system rollout status deployment/coredns --timeout=20s
probes() { echo 'apiVersion: apps/v1
kind: DaemonSet
metadata: {name: upgrade-probe}
spec: {selector: {matchLabels: {kubeadm-upgrade/probe: runbook}}, template: {metadata: {labels: {kubeadm-upgrade/probe: runbook}}, spec: {
  nodeSelector: {kubernetes.io/os: linux}, tolerations: [{operator: Exists}], terminationGracePeriodSeconds: 0,
  containers: [{name: probe, image: "registry.k8s.io/e2e-test-images/busybox:1.36.1-1", command: [httpd, -f, -p, "8080", -h, /dev/shm],
    securityContext: {runAsNonRoot: true, runAsUser: 65534, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}]}}}' | kubectl -n kube-system apply -f - && kubectl -n kube-system rollout status daemonset/upgrade-probe --timeout=20s; }
traffic() {
  dns=$(kubectl -n kube-system get service,pods -l k8s-app=kube-dns -o jsonpath='{..clusterIP} {..podIP}') &&
    peers=$(kubectl -n kube-system get pods -l kubeadm-upgrade/probe=runbook -o jsonpath='{..podIP}') && pods=$(kubectl -n kube-system get pods -l kubeadm-upgrade/probe=runbook -o name) && [ -n "$pods" ] || return
  for pod in $pods; do kubectl -n kube-system exec "$pod" -- sh -ec 'for ip in $1; do nslookup kubernetes.default.svc.cluster.local $ip; done; nc -w 4 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT; for ip in $2; do nc -w 4 $ip 8080; done' - "$dns" "$peers" >/dev/null || return; done
}
retry probes && retry traffic && passed=true || passed=false
retry kubectl -n kube-system delete daemonset upgrade-probe --ignore-not-found --cascade=foreground
$passed

### 1.33.4/cp/drain (drain)
kubectl drain cp --ignore-daemonsets --timeout=10m

### 1.33.4/cp/install-kubelet (shell)
# done when: test ! -e /var/lib/kubeadm-upgrade/apt-holds && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubelet) == 'installed 1.33.4-'* ]] && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubectl) == 'installed 1.33.4-'* ]]
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
holds=/var/lib/kubeadm-upgrade/apt-holds && apt-mark showhold >>$holds
trap '[ ! -s $holds ] || patiently apt-mark hold $(sort -u $holds); rm $holds' EXIT
patiently dpkg --force-confold --configure --pending || true
patiently apt-get install -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Dpkg::Options::=--force-confold -o Dir::Cache::Archives=$stage 'kubelet=1.33.4-*' 'kubectl=1.33.4-*'

### 1.33.4/cp/restart-kubelet (shell)
systemd-run --quiet --collect /bin/bash /var/lib/kubeadm-upgrade/fast-restart 0 sleep 30
systemctl daemon-reload
systemctl restart kubelet
rm -rf /var/lib/kubeadm-upgrade/staged

### 1.33.4/cp/node-gate (node-gate)
retry() { local end=$((SECONDS + 180)); until "$@"; do ((SECONDS < end)) || return 1; sleep 2; done; }
upgraded() { kubectl get node cp --no-headers | grep -w Ready | grep -wF v1.33.4; }
retry upgraded
hashes() { kubectl get --raw "$1" | grep -o 'config.hash":"\w*' | sort | grep .; }
current() { want=$(hashes /api/v1/nodes/cp/proxy/pods) && [ "$want" = "$(hashes '/api/v1/pods?fieldSelector=spec.nodeName=cp')" ]; }
retry current
retry kubectl -n kube-system wait pod -l tier=control-plane --field-selector spec.nodeName=cp --for=condition=Ready --timeout=20s

### 1.33.4/cp/uncordon (uncordon)
kubectl uncordon cp

### 1.33.4/worker/install-kubeadm (shell)
# done when: test ! -e /var/lib/kubeadm-upgrade/apt-holds && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubeadm) == 'installed 1.33.4-'* ]]
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
holds=/var/lib/kubeadm-upgrade/apt-holds && apt-mark showhold >>$holds
trap '[ ! -s $holds ] || patiently apt-mark hold $(sort -u $holds); rm $holds' EXIT
patiently dpkg --force-confold --configure --pending || true
patiently apt-get install -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Dpkg::Options::=--force-confold -o Dir::Cache::Archives=$stage 'kubeadm=1.33.4-*'

### 1.33.4/worker/kubeadm (shell)
kubeadm upgrade node

### 1.33.4/worker/gates (gates)
retry() { local end=$((SECONDS + 180)); until "$@"; do ((SECONDS < end)) || return 1; sleep 2; done; }
retry kubectl -n kube-system wait pod -l tier=control-plane --for=condition=Ready --timeout=20s
leases() { kubectl -n kube-system get lease kube-scheduler kube-controller-manager --no-headers -o custom-columns=:.spec.renewTime; }
renewed() { old=$(leases) && sleep 5 && new=$(leases) && ! grep -qF "$old" <<<"$new" && kubectl get --raw /readyz; }
retry renewed
retry kubectl -n kube-system rollout status daemonset/kube-proxy --timeout=20s
retry kubectl -n kube-system rollout status deployment/coredns --timeout=20s
probes() { echo 'apiVersion: apps/v1
kind: DaemonSet
metadata: {name: upgrade-probe}
spec: {selector: {matchLabels: {kubeadm-upgrade/probe: runbook}}, template: {metadata: {labels: {kubeadm-upgrade/probe: runbook}}, spec: {
  nodeSelector: {kubernetes.io/os: linux}, tolerations: [{operator: Exists}], terminationGracePeriodSeconds: 0,
  containers: [{name: probe, image: "registry.k8s.io/e2e-test-images/busybox:1.36.1-1", command: [httpd, -f, -p, "8080", -h, /dev/shm],
    securityContext: {runAsNonRoot: true, runAsUser: 65534, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}]}}}' | kubectl -n kube-system apply -f - && kubectl -n kube-system rollout status daemonset/upgrade-probe --timeout=20s; }
traffic() {
  dns=$(kubectl -n kube-system get service,pods -l k8s-app=kube-dns -o jsonpath='{..clusterIP} {..podIP}') &&
    peers=$(kubectl -n kube-system get pods -l kubeadm-upgrade/probe=runbook -o jsonpath='{..podIP}') && pods=$(kubectl -n kube-system get pods -l kubeadm-upgrade/probe=runbook -o name) && [ -n "$pods" ] || return
  for pod in $pods; do kubectl -n kube-system exec "$pod" -- sh -ec 'for ip in $1; do nslookup kubernetes.default.svc.cluster.local $ip; done; nc -w 4 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT; for ip in $2; do nc -w 4 $ip 8080; done' - "$dns" "$peers" >/dev/null || return; done
}
retry probes && retry traffic && passed=true || passed=false
retry kubectl -n kube-system delete daemonset upgrade-probe --ignore-not-found --cascade=foreground
$passed

### 1.33.4/worker/drain (drain)
kubectl drain worker --ignore-daemonsets --timeout=10m

### 1.33.4/worker/install-kubelet (shell)
# done when: test ! -e /var/lib/kubeadm-upgrade/apt-holds && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubelet) == 'installed 1.33.4-'* ]] && [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' kubectl) == 'installed 1.33.4-'* ]]
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
stage=/var/lib/kubeadm-upgrade/staged/1.33.4; mkdir -p $stage; cd $stage
holds=/var/lib/kubeadm-upgrade/apt-holds && apt-mark showhold >>$holds
trap '[ ! -s $holds ] || patiently apt-mark hold $(sort -u $holds); rm $holds' EXIT
patiently dpkg --force-confold --configure --pending || true
patiently apt-get install -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Dpkg::Options::=--force-confold -o Dir::Cache::Archives=$stage 'kubelet=1.33.4-*' 'kubectl=1.33.4-*'

### 1.33.4/worker/restart-kubelet (shell)
systemctl daemon-reload
systemctl restart kubelet
rm -rf /var/lib/kubeadm-upgrade/staged

### 1.33.4/worker/node-gate (node-gate)
retry() { local end=$((SECONDS + 180)); until "$@"; do ((SECONDS < end)) || return 1; sleep 2; done; }
upgraded() { kubectl get node worker --no-headers | grep -w Ready | grep -wF v1.33.4; }
retry upgraded

### 1.33.4/worker/uncordon (uncordon)
kubectl uncordon worker

### 1.33.4/last-gates (gates)
retry() { local end=$((SECONDS + 180)); until "$@"; do ((SECONDS < end)) || return 1; sleep 2; done; }
retry kubectl -n kube-system wait pod -l tier=control-plane --for=condition=Ready --timeout=20s
leases() { kubectl -n kube-system get lease kube-scheduler kube-controller-manager --no-headers -o custom-columns=:.spec.renewTime; }
renewed() { old=$(leases) && sleep 5 && new=$(leases) && ! grep -qF "$old" <<<"$new" && kubectl get --raw /readyz; }
retry renewed
retry kubectl -n kube-system rollout status daemonset/kube-proxy --timeout=20s
retry kubectl -n kube-system rollout status deployment/coredns --timeout=20s
probes() { echo 'apiVersion: apps/v1
kind: DaemonSet
metadata: {name: upgrade-probe}
spec: {selector: {matchLabels: {kubeadm-upgrade/probe: runbook}}, template: {metadata: {labels: {kubeadm-upgrade/probe: runbook}}, spec: {
  nodeSelector: {kubernetes.io/os: linux}, tolerations: [{operator: Exists}], terminationGracePeriodSeconds: 0,
  containers: [{name: probe, image: "registry.k8s.io/e2e-test-images/busybox:1.36.1-1", command: [httpd, -f, -p, "8080", -h, /dev/shm],
    securityContext: {runAsNonRoot: true, runAsUser: 65534, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}]}}}' | kubectl -n kube-system apply -f - && kubectl -n kube-system rollout status daemonset/upgrade-probe --timeout=20s; }
traffic() {
  dns=$(kubectl -n kube-system get service,pods -l k8s-app=kube-dns -o jsonpath='{..clusterIP} {..podIP}') &&
    peers=$(kubectl -n kube-system get pods -l kubeadm-upgrade/probe=runbook -o jsonpath='{..podIP}') && pods=$(kubectl -n kube-system get pods -l kubeadm-upgrade/probe=runbook -o name) && [ -n "$pods" ] || return
  for pod in $pods; do kubectl -n kube-system exec "$pod" -- sh -ec 'for ip in $1; do nslookup kubernetes.default.svc.cluster.local $ip; done; nc -w 4 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT; for ip in $2; do nc -w 4 $ip 8080; done' - "$dns" "$peers" >/dev/null || return; done
}
retry probes && retry traffic && passed=true || passed=false
retry kubectl -n kube-system delete daemonset upgrade-probe --ignore-not-found --cascade=foreground
$passed
