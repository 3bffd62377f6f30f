# Reboots if the OS asks for it or, where SINCE gives a time, if we have not
# rebooted this node since then. It leaves this connection a moment for its answer.
set -euo pipefail
: "${MANAGER:?}" "${MARK:?}" "${SINCE?}" "${IGNORES_DRIVERS:=false}"
source lib/fail.sh
source lib/reboot.sh

reason=$(reason_to_reboot)
last=$(last_reboot)
if [ -n "$SINCE" ] && ((${last:-0} < SINCE)); then reason='you asked for it'; fi
if [ -z "$reason" ]; then
  echo 'No reboot is needed.'
  exit 0
fi

# The updates may have installed a kernel since the plan was made.
missing=$(missing_drivers)
if [ -n "$missing" ] && ! $IGNORES_DRIVERS; then
  fail "The node was not rebooted: the driver $missing. Build it (dkms autoinstall -k VERSION), or add --ignore reboot."
fi

now=$(date +%s)
mkdir -p "${MARK%/*}"
echo "$(</proc/sys/kernel/random/boot_id) $now" >"$MARK"
sync "$MARK"
systemd-run --quiet --on-active=2 --timer-property=AccuracySec=100ms systemctl reboot
echo "Rebooting, because $reason."
