# A stand-in for calico-kube-controllers. It controls nothing, and is Ready only while it reaches the API Service.
account=/var/run/secrets/kubernetes.io/serviceaccount
trap 'exit 0' TERM

mkdir -p /dev/shm/www
httpd -p 9094 -h /dev/shm/www
while true; do
  if error=$(curl -fsS -m 2 -o /dev/null --cacert "$account/ca.crt" "https://$KUBERNETES_SERVICE_HOST/version" 2>&1); then
    touch /dev/shm/www/readiness
  else
    echo "[ERROR] failed to reach $KUBERNETES_SERVICE_HOST:443: $error"
    rm -f /dev/shm/www/readiness
  fi
  sleep 2 &
  wait $!
done
