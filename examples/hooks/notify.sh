#!/usr/bin/env bash
# Says how far the upgrade is, and posts that to $WEBHOOK_URL if it is set. Suits any hook point.
set -euo pipefail

message="$UPGRADE_HOOK${UPGRADE_NODE:+ on $UPGRADE_NODE}: Kubernetes $UPGRADE_FROM to $UPGRADE_TO"
echo "$message"

if [[ -n ${WEBHOOK_URL:-} ]]; then
  # The URL is a secret, so curl reads it from standard input. A chat outage should not stop an upgrade.
  echo "url = \"$WEBHOOK_URL\"" |
    curl --config - --fail --silent --show-error --max-time 10 \
      --header 'Content-Type: application/json' --data "{\"text\": \"$message\"}" ||
    echo 'The message was not delivered.' >&2
fi
