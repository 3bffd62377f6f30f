# Installs packages from the staging folder. To go back, it first points the
# repository at the old minor.
set -euo pipefail
: "${STAGE:?}" "${PROGRAMS:?}" "${VERSION:?}" "${PATTERN:?}" "${TOOL:?}"
: "${MANAGER:?}" "${GOING_BACK:?}" "${SOURCE_FILE?}" "${SWITCH?}"
source lib/rpm.sh

verb=install
if $GOING_BACK; then
  switch_source
  enter_empty_stage
  # Only yum's install never goes back.
  if [ "$MANAGER" = yum ]; then verb=downgrade; fi
fi
mkdir -p "$STAGE"
# From 1.32 kubeadm does not depend on cri-tools, so `dnf autoremove` would delete crictl.
if [[ $MANAGER != yum && -e /usr/bin/crictl ]]; then
  reason=install
  if [ "$MANAGER" = dnf5 ]; then reason=user; fi
  "$MANAGER" -y --cacheonly --disablerepo='*' mark "$reason" cri-tools || true
fi
move_packages "$verb"
require_versions
