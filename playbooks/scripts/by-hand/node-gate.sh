# The node gate, as a person would run it with kubectl.
set -euo pipefail
: "${NODE:?}" "${VERSION:?}" "${TIMEOUT:?}" "${IS_CONTROL_PLANE:?}"
: "${AGENT_NAMESPACE?}" "${AGENT_LABELS?}"
source lib/retry.sh
on_node=(--field-selector "spec.nodeName=$NODE")
agent=(-n "$AGENT_NAMESPACE" -l "$AGENT_LABELS" "${on_node[@]}")

reports_version() {
  kubectl get node "$NODE" --no-headers | grep -w Ready | grep -wF "v$VERSION"
}

hashes_in() {
  kubectl get --raw "$1" | grep -o 'config.hash":"\w*' | sort
}

# The kubelet may replace the static pods after it has reported Ready.
static_pods_are_current() {
  local wanted
  wanted=$(hashes_in "/api/v1/nodes/$NODE/proxy/pods") || return
  [ "$wanted" = "$(hashes_in "/api/v1/pods?fieldSelector=spec.nodeName=$NODE")" ]
}

passed_probes() {
  kubectl get --raw "/api/v1/nodes/$NODE/proxy/metrics/probes" |
    grep "^prober_probe_total.*$agent_uid.*Readiness.*successful"
}

# The API keeps a pod's last status over a restart, so the kubelet must count a new success.
agent_passed_a_probe() {
  local now
  agent_uid=$(kubectl get pod "${agent[@]}" -o 'jsonpath={.items[0].metadata.uid}') || return
  now=$(passed_probes) || return
  [ "$now" != "${first_probes:=$now}" ]
}

retry reports_version
if $IS_CONTROL_PLANE; then
  retry static_pods_are_current
  pods_ready -n kube-system -l tier=control-plane "${on_node[@]}"
fi
if [ -n "$AGENT_LABELS" ]; then
  pods_ready "${agent[@]}"
  readiness_probe=$(kubectl get pod "${agent[@]}" -o 'jsonpath={..readinessProbe}')
  if [ -n "$readiness_probe" ]; then retry agent_passed_a_probe; fi
fi
