### rollback/cp/verify (shell)
cd /var/lib/kubeadm-upgrade/backups/1.33.4
sha256sum --check --quiet SHA256SUMS

### rollback/worker/verify (shell)
cd /var/lib/kubeadm-upgrade/backups/1.33.4
sha256sum --check --quiet SHA256SUMS

### rollback/cp/unpack-snapshot (shell)
# done when: test -e /var/lib/kubeadm-upgrade/backups/1.33.4/stopped
cd /var/lib/kubeadm-upgrade/backups/1.33.4
flag() { tar -xOf kubernetes.tar etc/kubernetes/manifests/etcd.yaml | sed -n "s/^ *- --$1=//p"; }
data=$(cat etcd-data-dir) && rm -rf "$data/restored"
bump=$(./etcdutl snapshot restore --help | sed -n 's/^ *--bump-revision .*/--bump-revision=1000000000 --mark-compacted/p')
./etcdutl snapshot restore etcd.db $bump --data-dir="$data/restored" --name="$(flag name)" \
  --initial-advertise-peer-urls="$(flag initial-advertise-peer-urls)" --initial-cluster-token="$(sha256sum <etcd.db | cut -c1-16)" \
  --initial-cluster="$(awk -F', ' '{ print $3 "=" $4 }' etcd-members | paste -sd,)"

### rollback/cp/kubelet-restored (shell)
# done when: test -e /var/lib/kubeadm-upgrade/backups/1.33.4/kubelet-restored
cd /var/lib/kubeadm-upgrade/backups/1.33.4
replaced=/var/lib/kubeadm-upgrade/replaced/STAMP && install -d -m 700 "$replaced"
cp -pn /var/lib/kubelet/*.yaml /var/lib/kubelet/*.env "$replaced" || true
tar -xpf kubelet.tar -C /var/lib/kubelet
(
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
sed -Ei --follow-symlinks 's#core:/stable:/v1\.[0-9]+#core:/stable:/v1.32#g' /etc/apt/sources.list.d/kubernetes.list
patiently apt-get update --no-list-cleanup -o Dir::Etc::SourceList=/etc/apt/sources.list.d/kubernetes.list -o Dir::Etc::SourceParts=- || true
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.32.3; mkdir -p $stage; cd $stage
holds=/var/lib/kubeadm-upgrade/apt-holds && apt-mark showhold >>$holds
trap '[ ! -s $holds ] || patiently apt-mark hold $(sort -u $holds); rm $holds' EXIT
patiently dpkg --force-confold --configure --pending || true
patiently apt-get install -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Dpkg::Options::=--force-confold -o Dir::Cache::Archives=$stage 'kubeadm=1.32.3-*' 'kubelet=1.32.3-*' 'kubectl=1.32.3-*'
)
systemctl daemon-reload
touch /var/lib/kubeadm-upgrade/backups/1.33.4/kubelet-restored

### rollback/worker/rolled-back (shell)
# done when: test -e /var/lib/kubeadm-upgrade/backups/1.33.4/rolled-back
cd /var/lib/kubeadm-upgrade/backups/1.33.4
replaced=/var/lib/kubeadm-upgrade/replaced/STAMP && install -d -m 700 "$replaced"
cp -pn /var/lib/kubelet/*.yaml /var/lib/kubelet/*.env "$replaced" || true
tar -xpf kubelet.tar -C /var/lib/kubelet
(
patiently() { # tries again while another program holds the lock
  until said=$("$@" 2>&1); do echo "$said"; grep -Eq 'Could not get lock|locked by another' <<<"$said" || return; sleep 3; done; echo "$said"
}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
sed -Ei --follow-symlinks 's#core:/stable:/v1\.[0-9]+#core:/stable:/v1.32#g' /etc/apt/sources.list.d/kubernetes.list
patiently apt-get update --no-list-cleanup -o Dir::Etc::SourceList=/etc/apt/sources.list.d/kubernetes.list -o Dir::Etc::SourceParts=- || true
rm -rf /var/lib/kubeadm-upgrade/staged
stage=/var/lib/kubeadm-upgrade/staged/1.32.3; mkdir -p $stage; cd $stage
holds=/var/lib/kubeadm-upgrade/apt-holds && apt-mark showhold >>$holds
trap '[ ! -s $holds ] || patiently apt-mark hold $(sort -u $holds); rm $holds' EXIT
patiently dpkg --force-confold --configure --pending || true
patiently apt-get install -y --no-remove --allow-downgrades --ignore-hold --allow-change-held-packages \
  -o Dpkg::Options::=--force-confold -o Dir::Cache::Archives=$stage 'kubeadm=1.32.3-*' 'kubelet=1.32.3-*' 'kubectl=1.32.3-*'
)
systemctl daemon-reload
systemctl restart kubelet
touch /var/lib/kubeadm-upgrade/backups/1.33.4/rolled-back

### rollback/cp/stopped (shell)
# done when: test -e /var/lib/kubeadm-upgrade/backups/1.33.4/stopped
cd /var/lib/kubeadm-upgrade/backups/1.33.4
replaced=/var/lib/kubeadm-upgrade/replaced/STAMP && install -d -m 700 "$replaced"
systemctl stop kubelet
[ -e "$replaced/kubernetes.tar" ] || tar -cf "$replaced/kubernetes.tar" -C / --exclude=etc/kubernetes/tmp etc/kubernetes
rm -f /etc/kubernetes/manifests/kube-apiserver.yaml /etc/kubernetes/manifests/kube-controller-manager.yaml /etc/kubernetes/manifests/kube-scheduler.yaml /etc/kubernetes/manifests/etcd.yaml
signal() { pkill "$1" --ns 1 --nslist net -x 'kube-apiserver|kube-controller|kube-scheduler|etcd'; }
for attempt in {1..50}; do signal "$([ "$attempt" = 1 ] && echo -TERM || echo -0)" || break; sleep 0.1; done
for attempt in {1..300}; do signal -KILL || break; sleep 0.1; done
if signal -0; then echo 'The control plane is still running.' >&2; exit 1; fi
touch /var/lib/kubeadm-upgrade/backups/1.33.4/stopped

### rollback/cp/data-restored (shell)
# done when: test -e /var/lib/kubeadm-upgrade/backups/1.33.4/data-restored
cd /var/lib/kubeadm-upgrade/backups/1.33.4
replaced=/var/lib/kubeadm-upgrade/replaced/STAMP && install -d -m 700 "$replaced"
data=$(cat etcd-data-dir)
if [ -e "$data/restored/member" ]; then
  if [ -e "$data/member" ]; then mv -T "$data/member" "$replaced/etcd-member-$(date +%s)"; fi
  mv -T "$data/restored/member" "$data/member"
fi
test -e "$data/member" && rm -rf "$data/restored"
touch /var/lib/kubeadm-upgrade/backups/1.33.4/data-restored

### rollback/cp/rolled-back (shell)
# done when: test -e /var/lib/kubeadm-upgrade/backups/1.33.4/rolled-back
cd /var/lib/kubeadm-upgrade/backups/1.33.4
replaced=/var/lib/kubeadm-upgrade/replaced/STAMP && install -d -m 700 "$replaced"
tar -xpf kubernetes.tar -C / --keep-directory-symlink
systemctl restart kubelet
touch /var/lib/kubeadm-upgrade/backups/1.33.4/rolled-back

### rollback/forget-run (forget-run)
kubectl -n kube-system delete --ignore-not-found lease/kubeadm-upgrade configmap/kubeadm-upgrade

### rollback/last-gates (gates)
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
