# MARK holds the ID of the last boot that we ended, and the time at which we did.

# Prints that time, once the node has really booted again.
last_reboot() {
  local boot time
  [ -s "$MARK" ] || return 0
  read -r boot time <"$MARK"
  if [ "$boot" != "$(</proc/sys/kernel/random/boot_id)" ]; then echo "$time"; fi
}

# Prints why the OS wants a reboot, if it does.
reason_to_reboot() {
  local uptime kernels='' said=''
  if [ -e /run/reboot-required ]; then
    echo 'it has /run/reboot-required'
    return
  fi
  # Debian makes that file only through unattended-upgrades.
  uptime=$(ps -o etimes= -p 1) || return
  if [ -d /boot ]; then
    kernels=$(find /boot/ -maxdepth 1 -name 'vmlinuz-*' -newerct "${uptime// /} seconds ago") || return
  fi
  if [ -n "$kernels" ]; then
    echo 'a kernel was installed since it booted'
    return
  fi
  # The exit code is the same for an answer and a missing plugin.
  case $MANAGER in
    dnf | dnf5) said=$("$MANAGER" --cacheonly needs-restarting -r 2>&1) || true ;;
    yum) said=$(needs-restarting -r 2>&1) || true ;;
  esac
  if [[ $said == *'Reboot is required'* ]]; then echo 'needs-restarting says so'; fi
}

# Prints the loaded modules that are not part of Linux. One that a container loads has no file on the node.
outside_drivers() {
  local module rest
  [ -e /proc/modules ] || return 0
  while read -r module rest; do
    if [[ $rest == *\(*O*\) ]] && modinfo -n "$module" &>/dev/null; then echo "$module"; fi
  done </proc/modules
}

# Prints those that the newest kernel does not have.
missing_drivers() {
  local module newest
  for module in $(outside_drivers); do
    newest=$(find /boot/ -maxdepth 1 -name 'vmlinuz-[1-9]*' -printf '%f\n' | sort -V | tail -n 1)
    newest=${newest#vmlinuz-}
    if [ -n "$newest" ] && ! modinfo -k "$newest" -n "$module" &>/dev/null; then
      echo "$module is missing for Linux $newest"
    fi
  done
}
