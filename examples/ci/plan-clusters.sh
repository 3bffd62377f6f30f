#!/usr/bin/env bash
# Asks of each cluster whether it could go to its next minor version today. Changes nothing.
# Usage: plan-clusters.sh CONTEXT...      Writes plans/CONTEXT.md, and fails if any cluster is blocked or out of reach.
set -uo pipefail

[[ $# -gt 0 ]] || { echo "Usage: $0 CONTEXT..." >&2; exit 2; }
mkdir -p plans
status=0

for context in "$@"; do
  # Without --no-ssh, and with an SSH key, the hosts are checked too.
  upgrade plan --context "$context" --no-ssh --output markdown >"plans/${context//[^[:alnum:]@._-]/_}.md"
  case $? in
    0) echo "$context: ready" ;;
    3) echo "$context: blocked"; status=1 ;;
    *) echo "$context: could not be checked"; status=1 ;;
  esac
done
exit "$status"
