# Prints the interfaces, addresses, routes and name servers, which the cluster's ranges must not overlap.
set -o pipefail
ip -o link | sed 's/^/link /'
# kube-proxy's dummy device holds every Service's address.
ip -o address | sed '/ kube-ipvs0 /d; s/^/address /'
ip -o -4 route | sed 's/^/route /'
ip -o -6 route | sed 's/^/route /' || true
grep -hs '^nameserver' /etc/resolv.conf /run/systemd/resolve/resolv.conf | tr '\t' ' ' || true
