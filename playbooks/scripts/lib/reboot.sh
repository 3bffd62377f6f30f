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
