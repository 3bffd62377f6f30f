# What the kernel has now, and would not have after a reboot. The caller defines starts_at_boot.

# Prints "name value" for each line of these files.
sysctls_in() {
  awk -F = '/^[ \t]*-?[a-z].*=/ { gsub(/[ \t]/, "", $1); sub(/^-/, "", $1); gsub(/\//, ".", $1); print $1, $2 }' "$@" </dev/null
}

print_lost_sysctls() {
  local file name value now
  local -A files=() at_boot=()
  # The kernel's defaults for what nodes and common pods need.
  local -A defaults=([net.ipv4.ip_forward]=0 [net.ipv4.ip_nonlocal_bind]=0 [net.bridge.bridge-nf-call-iptables]=1
    [fs.inotify.max_user_instances]=128 [net.ipv4.conf.all.rp_filter]='' [net.ipv6.conf.all.forwarding]='')
  # systemd reads these folders, in the order of the files' names. It reads /etc/sysctl.conf only through a link there.
  for file in /usr/lib/sysctl.d/*.conf /usr/local/lib/sysctl.d/*.conf /etc/sysctl.d/*.conf; do
    if [ -e "$file" ]; then files[${file##*/}]=$file; fi
  done
  while read -r file; do
    while read -r name value; do
      at_boot[$name]=$value
      if [ "$name" = net.ipv4.conf.all.forwarding ]; then at_boot[net.ipv4.ip_forward]=$value; fi
    done < <(sysctls_in "${files[$file]}")
  done < <(printf '%s\n' "${!files[@]}" | LC_ALL=C sort | grep .)
  # Docker turns forwarding on when it starts.
  if starts_at_boot docker; then at_boot[net.ipv4.ip_forward]=1; fi
  while read -r name value; do
    if [[ -z ${at_boot[$name]}${defaults[$name]} && $(cat "/proc/sys/${name//.//}") == "$value" ]]; then
      echo "kernel $name = $value is only in /etc/sysctl.conf, which this system does not read at boot"
    fi
  done < <(sysctls_in /etc/sysctl.conf)
  for name in $(printf '%s\n' "${!defaults[@]}" | sort); do
    now=$(cat "/proc/sys/${name//.//}") || continue
    value=${at_boot[$name]:-${defaults[$name]}}
    if [[ -n $value && $value != "$now" ]]; then echo "kernel $name = $now now, and $value after a reboot"; fi
  done
}

print_lost_modules() {
  local module file
  if grep -q '^br_netfilter ' /proc/modules && ! starts_at_boot docker &&
    ! grep -Rqs '^\s*br_netfilter' /etc/modules /etc/modules-load.d /usr/lib/modules-load.d /usr/local/lib/modules-load.d; then
    echo 'kernel the module br_netfilter'
  fi
  for module in overlay br_netfilter vxlan ipip; do
    grep -q "^$module " /proc/modules || continue
    file=$(grep -REl "^\s*install\s+$module\s+\S*/(true|false)" /etc/modprobe.d)
    if [ -n "$file" ]; then echo "kernel the module $module, which $file disables"; fi
  done
  missing_drivers | sed 's/^/driver /'
  for module in $(outside_drivers); do
    file=$(modinfo -n "$module")
    if ! compgen -G "/var/lib/dkms/*/kernel-*/module/${module//_/[-_]}.ko*" >/dev/null &&
      ! dpkg-query --search "${file#/usr}" >/dev/null && ! rpm -qf "$(readlink -e "$file")" >/dev/null; then
      echo "hand-built $module"
    fi
  done
}

print_cgroup_change() {
  local flag='systemd\.unified_cgroup_hierarchy=\w+' now next
  [ -f /etc/default/grub ] || return 0
  now=$(grep -Eo "$flag" /proc/cmdline | tail -n 1)
  next=$(grep -Ehs '^\s*(linux|options|kernelopts|set kernelopts)' /boot/grub*/grub{.cfg,env} /boot/loader/entries/*.conf) || [ -n "$next" ] || return 0
  next=$(grep -Eo "$flag" <<<"$next" | sed -n 1p)
  if [ "$now" != "$next" ]; then echo "cgroup ${now:-the default} now, and ${next:-the default} after a reboot"; fi
}
