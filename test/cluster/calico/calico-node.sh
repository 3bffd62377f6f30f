# A stand-in for calico-node. It routes nothing, and behaves like the real one only where an upgrade can see it:
# it needs its permissions at start, and it installs the CNI config before it turns Ready.
set -eu
account=/var/run/secrets/kubernetes.io/serviceaccount
trap 'exit 0' TERM

# Leaves the reply in a file, and its HTTP status in $status: 000 while the API is down.
ask() {
  path=$1 && shift
  status=$(curl -s -m 5 -o /dev/shm/reply -w '%{http_code}' --cacert "$account/ca.crt" \
    -H "Authorization: Bearer $(cat "$account/token")" "$@" "https://$KUBERNETES_SERVICE_HOST$path?pretty=false") || true
}

require() {
  until ask "$@" && echo "$status" | grep -qE '200|403'; do sleep 1; done
  [ "$status" = 200 ] && return
  echo "[ERROR] $(sed -n 's/.*"message": *"\(.*\)", *"reason".*/\1/p' /dev/shm/reply)"
  refused=true
}

refused=false
require "/api/v1/nodes/$NODENAME/status" -X PATCH -H 'Content-Type: application/strategic-merge-patch+json' \
  -d '{"status":{"conditions":[{"type":"NetworkUnavailable","status":"False","reason":"CalicoIsUp"}]}}'
require /apis/crd.projectcalico.org/v1/ipamblocks
if $refused; then exit 1; fi

cd /host/etc/cni/net.d
if [ ! -e pod-network.template ]; then
  echo '[ERROR] failed to install the CNI config: pod-network.template is missing'
  exit 1
fi
cp pod-network.template installing && mv installing 10-calico.conflist

mkdir -p /dev/shm/www && touch /dev/shm/www/readiness
httpd -f -p 127.0.0.1:9099 -h /dev/shm/www &
wait
