# --surge, as a person would do it: starts an extra pod for each of these Deployments that has a pod on a cordoned node.
# More replicas would not help, since a budget then expects more pods too.
set -euo pipefail
: "${DEPLOYMENTS:?}" "${TIMEOUT:?}"
cordoned=$(kubectl get nodes --field-selector spec.unschedulable=true -o jsonpath='{.items[*].metadata.name}')

for deployment in "${DEPLOYMENTS[@]}"; do
  k=(kubectl -n "${deployment%/*}")
  name=${deployment#*/}
  template=("${k[@]}" get deployment "$name" --ignore-not-found -o)
  labels=$("${template[@]}" 'jsonpath={.spec.template.metadata.labels}')
  [ -n "$labels" ] || continue
  nodes=$("${k[@]}" get pods -l "$(tr -d '{}"' <<<"${labels//:/=}")" -o jsonpath='{.items[*].spec.nodeName}')
  grep -qxFf <(tr ' ' '\n' <<<"$cordoned") <(tr ' ' '\n' <<<"$nodes") || continue
  annotations=$("${template[@]}" 'jsonpath={.spec.template.metadata.annotations}')
  spec=$("${template[@]}" 'jsonpath={.spec.template.spec}')
  "${k[@]}" apply -f - <<<"{\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"spec\": $spec,
    \"metadata\": {\"name\": \"$name-runbook-extra\", \"labels\": $labels, \"annotations\": ${annotations:-null}}}"
  "${k[@]}" wait --for=condition=Ready "pod/$name-runbook-extra" --timeout="${TIMEOUT}s"
done
