#!/usr/bin/env bash
# For beforeDrain: lets the Jobs on the node finish, so that the drain does not start them over.
# The hook's timeout limits the wait. kubectl uses its own current context, which must be the cluster being upgraded.
set -euo pipefail

while true; do
  running=$(kubectl get pods --all-namespaces --output name --selector batch.kubernetes.io/job-name \
    --field-selector "spec.nodeName=$UPGRADE_NODE,status.phase=Running")
  [[ -z $running ]] && exit 0
  echo "Waiting for ${running//$'\n'/, }"
  sleep 10
done
