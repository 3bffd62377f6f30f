# Prints the kubelet's unit and the files that it reads. The running process is not asked:
# an edit that needs a restart takes effect in the upgrade.
unit=$(systemctl cat kubelet)
echo '> unit'
mark <<<"$unit"

settings=$unit
while read -r file; do
  show "$file"
  settings+=$'\n'$(cat "$file" || true)
done < <(sed -n 's/^ *EnvironmentFile *= *-\?//p' <<<"$unit")

values_of() {
  sed -n "s/.*--$1[= ]\([^\"' ]*\).*/\1/p" <<<"$settings"
}

# Kubespray's kubelet reads another file than the one that kubeadm writes.
{
  echo /var/lib/kubelet/config.yaml
  values_of config
} | sort -u | while read -r file; do
  show "$file"
done
values_of config-dir | while read -r folder; do
  show "$folder"/*.conf
done
