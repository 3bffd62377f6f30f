# Prints the certificates, for their dates and names. Only CERTIFICATE blocks leave the host,
# though the kubelet's file and the kubeconfigs hold keys as well.
show_certificate() {
  echo "> $1"
  sed -n '/-BEGIN CERTIFICATE-/,/-END CERTIFICATE-/p' | mark
}

kubeconfig_field() {
  sed -n "s/^ *$1: *//p" "$2" | head -1 | tr -d "\"'\r"
}

serving=$(manifest_flag kube-apiserver tls-cert-file)
pki=$(dirname "${serving:-/etc/kubernetes/pki/apiserver.crt}")
for name in ca apiserver apiserver-{etcd,kubelet}-client front-proxy-{ca,client} \
  etcd/{ca,server,peer,healthcheck-client}; do
  file=$pki/$name.crt
  [ -f "$file" ] || continue
  # shellcheck disable=SC2094 # the first is only a name to print
  show_certificate "$file" <"$file"
  if [[ $name == *ca && ! -f $pki/$name.key ]]; then
    echo "keyless $file"
  fi
done

# The client certificate for an external etcd may be anywhere.
file=$(manifest_flag kube-apiserver etcd-certfile)
if [[ -f $file && $file != "$pki/apiserver-etcd-client.crt" ]]; then
  # shellcheck disable=SC2094
  show_certificate "$file" <"$file"
fi

for config in /etc/kubernetes/{admin,super-admin,controller-manager,scheduler,kubelet}.conf; do
  [ -f "$config" ] || continue
  file=$(kubeconfig_field client-certificate "$config")
  if [ -f "$file" ]; then
    # shellcheck disable=SC2094
    show_certificate "$file" <"$file"
  else
    file=$config
    kubeconfig_field client-certificate-data "$config" | base64 -d | show_certificate "$file"
  fi
  if [[ $config == */kubelet.conf ]]; then
    echo "kubelet $file"
  fi
done
