# Removes the waits around the replacement of a static pod. If any of this
# fails, the pod is only replaced more slowly.
source restart/common.sh
mark='  generateName: kubeadm-upgrade-waiting-'
pin='# until kubeadm-upgrade has restarted this pod'

# The file is replaced in one step, and the kubelet ignores names with a dot first.
edit_manifest() {
  local file=$manifests/$1.yaml next=$manifests/.$1.next
  if cp -p "$file" "$next" && sed "$2" "$file" >"$next"; then mv "$next" "$file"; fi
  rm -f "$next"
}

remove_line() {
  if grep -qsF "$2" "$manifests/$1.yaml"; then edit_manifest "$1" "/$2\$/d"; fi
}

# A new leader waits 15 s for a lease whose holder has ended without giving it up.
release_lease() {
  local pid pod_uid pod_cgroup holder
  # A holder's name begins with its host's name, which only a node's name shows to be unique.
  [ "${HOSTNAME,,}" = "$NODE" ] || return 0
  holder=$(api get lease "$1" --namespace=kube-system --output='jsonpath={.spec.holderIdentity}') || return 0
  if [[ $holder != "${HOSTNAME}_"* ]] || find_process "$1"; then return 0; fi
  api patch lease "$1" --namespace=kube-system --type=json --patch="[
    {\"op\": \"test\", \"path\": \"/spec/holderIdentity\", \"value\": \"$holder\"},
    {\"op\": \"replace\", \"path\": \"/spec/holderIdentity\", \"value\": \"\"}]"
}

# While the old pod is still stopping, the kubelet puts the new one off for 10 to
# 15 s. It looks at a changed manifest at once. So the new manifest carries a mark
# until the old pod is gone, and is then exactly kubeadm's again.
start_new_pods_at_once() {
  local component=$1 pid pod_uid pod_cgroup file_before
  while true; do
    until find_process "$component"; do nap 0.5; done
    file_before=$(stat -c '%i %y' "$manifests/$component.yaml")
    while [ -e "/proc/$pid" ]; do nap 0.05; done
    if [ "$(stat -c '%i %y' "$manifests/$component.yaml")" = "$file_before" ]; then continue; fi

    edit_manifest "$component" "/^metadata:\$/a\\$mark"
    echo "The old $component has ended."
    if [[ $component == kube-@(controller-manager|scheduler) ]]; then release_lease "$component" & fi
    # The pod's cgroups are the last thing that the kubelet removes. Version 1 has one in each controller.
    while [ -e "$pod_cgroup" ] || compgen -G "${pod_cgroup/\/memory\//\/*\/}" >/dev/null; do nap 0.05; done
    nap 0.3
    remove_line "$component" "$mark"
    echo "The new $component may start."
  done
}

# The kubelet reports a static pod to the API before it starts it. With etcd
# down, that request hangs, and etcd would wait for itself. Closing the kubelet's
# connections fails the request. It may connect again at once, so this leaves nothing behind.
close_kubelet_connections() {
  local port kubelet address
  port=$(sed -nE 's#^ +server: https://.*:([0-9]+)/?$#\1#p' /etc/kubernetes/kubelet.conf)
  kubelet=$(systemctl show --property=MainPID --value kubelet)
  for address in $(ss -Htnp state established "dport = :${port:-443}" | awk "/pid=$kubelet,/ {print \$3}"); do
    ss -K state established "sport = :${address##*:} and dport = :${port:-443}" >/dev/null 2>&1
  done
}

# An etcd that is stopping has closed its port, and can wait 7 s for open watches.
# Requests have had time to finish when their connections are closed here.
wait_for_etcd_to_end() {
  local port listening most=0
  port=$(flag_of listen-client-urls)
  port=${port##*:}
  while [ -e "/proc/$pid" ]; do
    listening=$(ss -Hltn "sport = :$port" | wc -l)
    if ((listening >= most)); then
      most=$listening
    else
      nap 0.3
      ss -K state established "sport = :$port" >/dev/null 2>&1
      echo "Closed the connections of the etcd that is stopping."
    fi
    nap 0.1
  done
}

# The kubelet makes a new pod's cgroup just before that request. It may also put the
# pod off, or restart it, so this goes on every few seconds for as long as etcd is down.
unblock_kubelet() {
  local pid pod_uid pod_cgroup pods known each waited
  until find_process etcd; do nap 0.5; done
  pods=${pod_cgroup%/*}
  while true; do
    wait_for_etcd_to_end
    known=$(echo "$pods"/*pod*)
    for ((waited = 1; ; waited++)); do
      if find_process etcd; then break; fi
      nap 0.1
      for each in "$pods"/*pod*; do
        if [[ $known != *"$each"* ]]; then waited=0; fi
      done
      ((waited % 25 == 0)) || continue
      known=$(echo "$pods"/*pod*)
      nap 0.1
      close_kubelet_connections
      echo "Closed the kubelet's connections to the API."
    done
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
    edit_manifest "$component" "/^metadata:\$/a\\  uid: '$pod_uid' $pin"
  done
}

# Until each of these components runs as the pod that the kubelet wants.
wait_for_pods() {
  local pid pod_uid pod_cgroup component wanted kubelet deadline=$((SECONDS + 120))
  kubelet=$(systemctl show --property=MainPID --value kubelet)
  while [ -e "/proc/$kubelet" ] && ((SECONDS < deadline)) && nap 0.5; do
    wanted=$(api get --raw "/api/v1/nodes/$NODE/proxy/pods" 2>/dev/null) || continue
    for component; do
      [ -e "$manifests/$component.yaml" ] || continue
      find_process "$component" || continue 2
      [[ $wanted == *"\"uid\":\"$pod_uid\""* ]] || continue 2
    done
    return 0
  done
  return 1
}

# etcd goes alone, since the kubelet needs it to start the others. The node gate
# reports a kubelet that does not get this far.
restart_pinned_pods() {
  local component
  grep -qsF "$pin" "$manifests"/*.yaml || return 0
  wait_for_pods "${STATIC_PODS[@]}" || return 0
  remove_line etcd "$pin"
  wait_for_pods etcd
  for component in "${STATIC_PODS[@]}"; do remove_line "$component" "$pin"; done
  wait_for_pods "${STATIC_PODS[@]}"
}
