# Ends each component in turn, for the kubelet to start again with the present
# certificates. No manifest moves, so an interruption leaves nothing stopped.
# etcd reads its own for each connection, and so keeps its quorum.
set -euo pipefail
: "${PROCESSES:?}"
source lib/fail.sh

# Only on the host's own network, so never a workload's.
pid_of() {
  pgrep --ns 1 --nslist net --oldest -x "$1"
}

listens() {
  [[ $(ss -Hltnp) == *"pid=$1,"* ]]
}

for name in "${PROCESSES[@]}"; do
  # One that is down already reads them at its next try.
  old=$(pid_of "$name") || (($? == 1)) || fail 'pgrep failed.'
  if [ -z "$old" ]; then continue; fi
  kill -TERM "$old"
  since=$SECONDS
  until new=$(pid_of "$name") && [ "$new" != "$old" ] && listens "$new"; do
    # An API server keeps running for open watches long after it has closed its port.
    if [ "$new" = "$old" ] && ((SECONDS - since > 10)); then kill -KILL "$old" || true; fi
    ((SECONDS - since < 330)) || fail "$name has not started again."
    sleep 1
  done
done
