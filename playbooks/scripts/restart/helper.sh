# Watches over a control plane while its static pods are replaced.
#   helper kubeadm COMMAND...   runs kubeadm
#   helper kubelet COMMAND...   runs a command that starts a kubelet of another minor
#   helper patch COMMAND...     runs a command that starts a kubelet of the same minor
# Any other first word runs a command that edits manifests.
# The work is done in a systemd unit. That unit cleans up however it ends, and
# needs neither the SSH connection nor the command that started it.
set -uo pipefail
source restart/common.sh
source restart/static-pods.sh
source restart/etcd.sh
source restart/standby.sh

# Returns when a standby serves, or when there is none to wait for.
begin_standby() {
  [ "$WITH_STANDBY" = true ] || return 0
  keep_api_up &
  standby_job=$!
  while [ -e "/proc/$standby_job" ] && [ ! -e "$run_dir/serving" ]; do nap 0.1; done
}

# The unit's main process. It ends once the command has ended, and the standby
# is no longer needed.
watch() {
  local component standby_job=''
  trap 'exit 0' TERM
  kubelet_minor=$(oldest_kubelet_minor)
  write_direct_kubeconfig
  wanted_pods >/dev/null &
  if [ "$WITH_STANDBY" = false ]; then prepare_api_delay; fi
  for component in "${STATIC_PODS[@]}"; do start_new_pods_at_once "$component" & done
  watch_etcd_restarts &
  end_api_server_when_drained &
  if [ "$1" != patch ]; then begin_standby; fi
  if [[ $1 == @(kubelet|patch) ]]; then pin_static_pods; fi
  : >"$run_dir/ready"
  while command_is_running; do nap 0.1; done
  # Such a kubelet should keep every pod. The scheduler, which serves no client, shows whether it does.
  if [ "$1" = patch ] && wait_for_pods "${STATIC_PODS[@]}"; then
    unpin kube-scheduler
    if is_being_replaced kube-scheduler; then begin_standby; fi
  fi
  restart_pinned_pods
  : >"$run_dir/done"
  [ -z "$standby_job" ] || wait "$standby_job"
  report_pods_to_api
}

clean_up() {
  local component
  remove_diversion
  remove_delays
  for component in "${STATIC_PODS[@]}"; do unpin "$component"; done
  restore_log_level
  restore_service
  rm -f "$run_dir"/{ready,done,serving,admin.conf,standby.log}
}

unit_is_running() {
  [[ $(systemctl is-active "$unit") == @(active|activating|deactivating) ]]
}

start_unit() {
  if unit_is_running; then systemctl stop "$unit"; fi
  : >"$run_dir/said"
  systemd-run --quiet --collect --unit="$unit" --description='kubeadm-upgrade restart helper' \
    --setenv=WITH_STANDBY="$WITH_STANDBY" --setenv=POD_LOGS="$POD_LOGS" --setenv=NODE="$NODE" \
    --setenv=SLOWNESS="${SLOWNESS:-1}" --setenv=PATH="$PATH" \
    --property=ExecStopPost="$BASH $0 clean-up" --property=KillMode=mixed \
    "$BASH" "$0" watch "$1" 6>&- || return
  while [ ! -e "$run_dir/ready" ] && unit_is_running; do nap 0.1; done
  cat "$run_dir/said"
}

run() {
  local kind=$1 status=0 deadline
  shift
  : "${WITH_STANDBY:?}" "${POD_LOGS:?}" "${NODE:?}"
  (umask 077 && mkdir -p "$run_dir") || return
  # The lock ends with this process, so the unit also notices a kill.
  exec 6>>"$run_dir/command.lock"
  flock 6 || return
  # An earlier standby that still serves is the only API server, so it is kept.
  if [ ! -e "$run_dir/serving" ] || ! unit_is_running; then start_unit "$kind" || return; fi

  # Through the diversion, kubeadm would take the standby for its new API server.
  if [ "$kind" = kubeadm ] && [ -e "$run_dir/serving" ]; then
    cp "$run_dir/admin.conf" "$run_dir/kubeadm.conf" || return
    set -- "$@" --kubeconfig="$run_dir/kubeadm.conf"
  fi
  "$@" 6>&- || status=$?
  rm -f "$run_dir/kubeadm.conf" || status=$?
  exec 6>&-

  while unit_is_running && [ ! -e "$run_dir/done" ]; do nap 0.2; done
  deadline=$((SECONDS + 60 + 60 * ${SLOWNESS:-1}))
  while unit_is_running && ((SECONDS < deadline)); do nap 0.2; done
  if unit_is_running; then
    echo "The API server on this node is not ready, so its standby goes on serving." \
      "The standby stops by itself when the API server is ready."
    ((status != 0)) || status=1
  fi
  return "$status"
}

case ${1:?} in
  watch) watch "$2" ;;
  clean-up) clean_up ;;
  *) run "$@" ;;
esac
