# Removes the waits around the replacement of a static pod. If any of this
# fails, the pod is only replaced more slowly.
source restart/common.sh
source restart/delay.sh
pin='# until kubeadm-upgrade has restarted this pod'
# For sed: puts back the values that we changed, and removes the lines that we added.
undo="s/: [0-9]+ # was ([0-9]+) $pin\$/: \\1/; / $pin\$/d"

# The file is replaced in one step, and the kubelet ignores names with a dot first.
edit_manifest() {
  local file=$manifests/$1.yaml next=$manifests/.$1.next
  if cp -p "$file" "$next" && sed -E "$2" "$file" >"$next"; then mv "$next" "$file"; fi
  rm -f "$next"
}

unpin() {
  if grep -qsF "$pin" "$manifests/$1.yaml"; then edit_manifest "$1" "$undo"; fi
}

# The pods that the kubelet wants to run. It is asked directly, since etcd may be down.
# It remembers for some minutes that the API allowed this.
wanted_pods() {
  local port address
  port=$(sed -n 's/^port: //p' /var/lib/kubelet/config.yaml)
  read -r _ _ _ address _ < <(ss -Hltn "sport = :${port:-10250}")
  api get --raw /pods --server="https://${address/#\*/127.0.0.1}" --insecure-skip-tls-verify 2>/dev/null
}

# A new leader waits 15 s for a lease whose holder has ended without giving it up.
# This node's own API server may be stopping too, so the cluster's address is asked.
release_lease() {
  local last_seen=$2 holder renewed
  local lease=(lease "$1" --namespace=kube-system --kubeconfig=/etc/kubernetes/admin.conf)
  # A holder's name begins with its host's name, which only a node's name shows to be unique.
  [ "${HOSTNAME,,}" = "$NODE" ] || return 0
  for _ in {1..5}; do
    if read -r holder renewed < <(api get "${lease[@]}" --output='jsonpath={.spec.holderIdentity} {.spec.renewTime}{"\n"}'); then break; fi
    nap 1
  done
  # A later renewal is the new process's.
  if [[ $holder != "${HOSTNAME}_"* ]] || (($(date --date="$renewed" +%s) > last_seen)); then return 0; fi
  api patch "${lease[@]}" --type=json --patch="[
    {\"op\": \"test\", \"path\": \"/spec/holderIdentity\", \"value\": \"$holder\"},
    {\"op\": \"replace\", \"path\": \"/spec/holderIdentity\", \"value\": \"\"}]"
}

# Of the kubelet that runs, and of the one that is installed.
oldest_kubelet_minor() {
  local running
  running=/proc/$(systemctl show --property=MainPID --value kubelet)/exe
  { "$running" --version; kubelet --version; } 2>/dev/null | cut -d. -f2 | sort -n | sed -n 1p
}

# pin_pod COMPONENT UID NUMBER: changes a pod, and with its own UID beside the change, restarts nothing.
# kubeadm's startup probe first succeeds after 20 s. This one is tried every second from
# NUMBER seconds on, for as long in all. Before 1.31 a kubelet restarts a container whose
# probe has changed, so there NUMBER goes into a label.
pin_pod() {
  local component=$1 uid=$2 number=$3
  local change="/^    startupProbe:\$/,/^ {0,4}[a-z-]/ {
    s/(initialDelaySeconds:) ([0-9]+)\$/\\1 $number # was \\2 $pin/
    s/(periodSeconds:) (10)\$/\\1 1 # was \\2 $pin/
    s/(failureThreshold:) ([0-9]+)\$/\\1 \\20 # was \\2 $pin/
  }"
  if ((${kubelet_minor:-0} < 31)); then change="/^  labels:\$/a\\    kubeadm-upgrade/start: '$number' $pin"; fi
  edit_manifest "$component" "$undo
    /^metadata:\$/a\\  uid: '$uid' $pin
    $change"
}

# Sets $wanted_uid for a component, from what wanted_pods printed.
find_wanted_uid() {
  local pattern="\"name\":\"$1-$NODE\",[^{}]*\"uid\":\"([0-9a-f]{32})\""
  [[ $2 =~ $pattern ]] && wanted_uid=${BASH_REMATCH[1]}
}

# The kubelet reports a new static pod to the API, as a mirror pod. If the API is down just
# then, it tries again only after 60 to 90 s, or when the pod changes. So the pod is changed.
report_pods_to_api() {
  local try component wanted wanted_uid reported missing
  for ((try = 0; try < 20; try++)); do
    nap 0.3
    reported=$(api get pods --namespace=kube-system --field-selector="spec.nodeName=$NODE" \
      --output='jsonpath={..annotations.kubernetes\.io/config\.mirror}' 2>/dev/null) || continue
    wanted=$(wanted_pods) || return 0
    missing=
    for component in "${STATIC_PODS[@]}"; do
      find_wanted_uid "$component" "$wanted" || continue
      [[ $reported != *"$wanted_uid"* ]] || continue
      if command_is_running; then return 0; fi
      missing=$component
      echo "The API does not show the new $component yet."
      pin_pod "$component" "$wanted_uid" 1
      nap 0.2
      unpin "$component"
    done
    [ -n "$missing" ] || return 0
  done
}

# The kubelet can start a new pod the moment that the old one has ended, and a probe keeps the
# times that it began with. So they are changed as soon as the manifest differs from $manifest.
prepare_if_replaced() {
  local component=$1 before=$manifest
  read -rd '' manifest 2>/dev/null <"$manifests/$component.yaml"
  [[ -n $before && $manifest != "$before" && $manifest != *"$pin"* ]] || return 0
  if [[ $component == kube-apiserver && $before != *"$pin"* ]]; then delay_api_connections; fi
  nap 0.05
  find_wanted_uid "$component" "$(wanted_pods)" && [ "$wanted_uid" != "$pod_uid" ] || return 0
  if [ "$component" = kube-apiserver ]; then delay_api_connections_until_closed & fi
  pin_pod "$component" "$wanted_uid" 1
}

# While the old pod is still stopping, the kubelet puts the new one off for 10 to 15 s,
# unless the new one changes. So it is changed until it starts.
start_new_pods_at_once() {
  local component=$1 pid pod_uid pod_cgroup wanted_uid manifest try now last_seen=0
  while true; do
    until find_process "$component"; do nap 0.5; done
    manifest=
    while printf -v now '%(%s)T' && [ -e "/proc/$pid" ]; do
      last_seen=$now
      # The other two end at once.
      if [[ $component == @(etcd|kube-apiserver) ]]; then prepare_if_replaced "$component"; fi
      nap 0.05
    done
    find_wanted_uid "$component" "$(wanted_pods)" || continue
    [ "$wanted_uid" != "$pod_uid" ] || continue

    echo "The old $component has ended."
    if [[ $component == kube-@(controller-manager|scheduler) ]]; then release_lease "$component" "$last_seen" & fi
    pin_pod "$component" "$wanted_uid" 1
    # A pod's cgroup is the last thing that the kubelet removes, and the first that it makes.
    while [ -e "$pod_cgroup" ]; do nap 0.05; done
    for ((try = 0; try < 100; try++)); do
      if [ -e "${pod_cgroup/$pod_uid/$wanted_uid}" ]; then break; fi
      pin_pod "$component" "$wanted_uid" $((try % 2))
      nap 0.15
    done
    unpin "$component"
    echo "The new $component is starting."
  done
}

# Without profiling the log level cannot be raised, and the kubelet ends the server after 30 s.
end_api_server_when_drained() {
  local pid pod_uid pod_cgroup log each
  find_process kube-apiserver || return 0
  for each in "$POD_LOGS"/kube-system_kube-apiserver-*_"$pod_uid"/kube-apiserver/*.log; do
    if [ "$each" -nt "${log-}" ]; then log=$each; fi
  done
  if [[ $(flag_of v) != [1-9]* ]]; then
    echo "$pid" >"$run_dir/log-level-raised"
    printf 1 | api replace --raw /debug/flags/v --filename=- || return 0
  fi
  kill_when_drained "$pid" "${log-}"
}

restore_log_level() {
  local raised
  raised=$(cat "$run_dir/log-level-raised" 2>/dev/null) || return 0
  if [ -e "/proc/$raised" ]; then printf 0 | api replace --raw /debug/flags/v --filename=-; fi
  rm -f "$run_dir/log-level-raised"
}

# A kubelet of another version gives each static pod a new UID. It would start the
# new pods beside the old ones, where they crash and back off, and then kill the old
# ones after 2 s. With the present UID in its manifest, a pod just goes on running.
pin_static_pods() {
  local pid pod_uid pod_cgroup component
  for component in "${STATIC_PODS[@]}"; do
    if grep -qs '^  uid:' "$manifests/$component.yaml" || ! find_process "$component"; then continue; fi
    pin_pod "$component" "$pod_uid" 1
  done
}

# Until each of these components runs as the pod that the kubelet wants.
wait_for_pods() {
  local pid pod_uid pod_cgroup component wanted kubelet deadline=$((SECONDS + 60 + 60 * ${SLOWNESS:-1}))
  kubelet=$(systemctl show --property=MainPID --value kubelet)
  while [ -e "/proc/$kubelet" ] && ((SECONDS < deadline)) && nap 0.2; do
    wanted=$(wanted_pods) || continue
    for component; do
      [ -e "$manifests/$component.yaml" ] || continue
      find_process "$component" || continue 2
      [[ $wanted == *"\"uid\":\"$pod_uid\""* ]] || continue 2
    done
    return 0
  done
  return 1
}

# For a component whose manifest has just changed.
is_being_replaced() {
  local pid pod_uid pod_cgroup
  find_process "$1" || return 0
  nap 0.3
  [[ $(wanted_pods) != *"\"uid\":\"$pod_uid\""* ]]
}

wait_for_pod_to_end() {
  local pid pod_uid pod_cgroup deadline=$((SECONDS + 60))
  find_process "$1" && is_being_replaced "$1" || return 0
  while [ -e "/proc/$pid" ] && ((SECONDS < deadline)); do nap 0.1; done
}

# The node gate reports a kubelet that does not get this far.
restart_pinned_pods() {
  local component
  grep -qsF "$pin" "$manifests"/*.yaml || return 0
  wait_for_pods "${STATIC_PODS[@]}" || return 0
  if [ "$WITH_STANDBY" = true ]; then
    # Requests wait until etcd serves, and three more restarts beside it would make that longer.
    unpin etcd
    wait_for_pods etcd
    api get --raw /api/v1/namespaces/default >/dev/null
    for component in kube-{apiserver,controller-manager,scheduler}; do unpin "$component"; done
  else
    # The other control planes take the requests, so none has to wait for this etcd.
    delay_api_connections && nap 0.2
    for component in kube-{apiserver,controller-manager,scheduler}; do unpin "$component"; done
    wait_for_pod_to_end kube-apiserver
    unpin etcd
  fi
  wait_for_pods "${STATIC_PODS[@]}"
}
