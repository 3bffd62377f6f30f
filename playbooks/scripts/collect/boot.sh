# Prints whether the OS asks for a reboot, when we last made one, and what would be different after one.
: "${MANAGER:?}" "${MARK:?}"
source lib/reboot.sh
exec 2>/dev/null

echo "reason $(reason_to_reboot)"
echo "rebooted $(last_reboot)"

awk '$1 !~ /^#/ && $3 == "swap" && $4 !~ /noauto/ { print "swap " $1 " in /etc/fstab" }' /etc/fstab
systemctl list-unit-files --type=swap --state=enabled --no-legend | awk '{ print "swap the unit " $1 }'
for file in /{etc,usr/lib}/systemd/zram-generator.conf; do
  [ -e "$file" ] || continue
  if grep -q '^\[zram' "$file"; then echo "swap zram in $file"; fi
  break
done

# A unit starts at boot if something that does wants it, whether or not it is enabled itself.
booted=$(systemctl list-dependencies --plain --all default.target)
starts_at_boot() { [[ $booted =~ [[:space:]]$1\.(service|socket)([[:space:]]|$) ]]; }
for unit in kubelet containerd crio docker cri-docker ssh sshd haproxy keepalived; do
  # sshd is another name of ssh on some systems.
  name=$(systemctl show "$unit" --property=Id | sed 's/^Id=//; s/\.service$//')
  if [ "$name" = "$unit" ] && systemctl is-active --quiet "$unit" && ! starts_at_boot "$unit"; then
    echo "service $unit"
  fi
done
if starts_at_boot firewalld && ! systemctl is-active --quiet firewalld; then echo 'firewall firewalld'; fi

# Docker makes both of these settings as it starts.
if ! starts_at_boot docker; then
  if [ "$(</proc/sys/net/ipv4/ip_forward)" = 1 ] &&
    ! grep -Eqs '^\s*-?net[./]ipv4[./](ip_forward|conf[./]all[./]forwarding)\s*=\s*1' \
      /etc/sysctl.conf /{etc,usr/lib,usr/local/lib}/sysctl.d/*.conf; then
    echo 'kernel net.ipv4.ip_forward = 1'
  fi
  if grep -q '^br_netfilter ' /proc/modules &&
    ! grep -qs '^\s*br_netfilter' /etc/modules /{etc,usr/lib,usr/local/lib}/modules-load.d/*.conf; then
    echo 'kernel the module br_netfilter'
  fi
fi

if [ "$(getenforce)" = Permissive ] && grep -q '^SELINUX=enforcing' /etc/selinux/config; then
  echo 'selinux enforcing in /etc/selinux/config'
fi
stored=$(grep -m 1 '^[^#]' /etc/hostname)
running=$(uname -n)
if [[ -n $stored && $stored != localhost* && ${stored%%.*} != "${running%%.*}" ]]; then
  echo "hostname $running now, and $stored in /etc/hostname"
fi
awk '$1 !~ /^#/ && NF && ($3 == "" || $3 == "none" || $3 == "-") && $4 !~ /noauto|tpm2|keyscript|_netdev/ {
  print "passphrase " $1 " in /etc/crypttab" }' /etc/crypttab
for path in /var/lib/{etcd,kubelet,containerd}; do
  read -r target root < <(findmnt --noheadings --output TARGET,FSROOT --target "$path")
  [[ $target == /?* && $root == / ]] || continue
  unit=$(systemd-escape --path --suffix=mount "$target")
  if ! findmnt --fstab "$target" >/dev/null && ! systemctl is-enabled --quiet "$unit"; then echo "mount $target"; fi
done
exit 0
