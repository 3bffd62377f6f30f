# Installs packages from the staging folder, and keeps every hold. To go back,
# it first points apt at the old minor.
set -euo pipefail
: "${STAGE:?}" "${PROGRAMS:?}" "${VERSION:?}" "${PATTERN:?}" "${HOLDS:?}"
: "${MANAGER:?}" "${GOING_BACK:?}" "${SOURCE_FILE?}" "${SWITCH?}"
source lib/apt.sh
source lib/apt-holds.sh
source lib/installed.sh

if $GOING_BACK; then
  switch_source
  refresh_source
fi
mkdir -p "$STAGE"
remember_holds
# An install that was killed leaves packages half-way, and apt then refuses.
when_unlocked dpkg --force-confold --configure --pending || true
# From 1.32 kubeadm does not depend on cri-tools, so `apt autoremove` would delete crictl.
automatic=$(apt-mark showauto cri-tools)
if [ -n "$automatic" ]; then when_unlocked apt-mark manual cri-tools; fi
wanted=()
for program in "${PROGRAMS[@]}"; do
  if ! is_installed "$program"; then wanted+=("${program%%=*}=$PATTERN"); fi
done
if ((${#wanted[@]})); then apt_install "${wanted[@]}"; fi
require_versions
restore_holds
