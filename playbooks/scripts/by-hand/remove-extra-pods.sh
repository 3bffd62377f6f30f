# Deletes each pod of add-extra-pods.sh, once its Deployment has all of its own pods again.
set -euo pipefail
: "${DEPLOYMENTS:?}" "${TIMEOUT:?}"

for deployment in "${DEPLOYMENTS[@]}"; do
  k=(kubectl -n "${deployment%/*}")
  name=${deployment#*/}
  extra=$("${k[@]}" get pod "$name-runbook-extra" --ignore-not-found -o name)
  [ -n "$extra" ] || continue
  "${k[@]}" rollout status "deployment/$name" --timeout="${TIMEOUT}s"
  "${k[@]}" delete "$extra"
done
