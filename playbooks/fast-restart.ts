import { HOST_STATE_DIR } from '../src/model/marks.ts';
import { lines, sh } from '../src/model/shell.ts';
import { type Hop, onNode, type Task } from './hop.ts';

const WATCHER = `${HOST_STATE_DIR}/fast-restart`;

// Both cases end a process that already serves nobody, and that holds no state of its own:
// - A stopping API server closes its port, then lingers on open watches until the kubelet kills it after 30 s.
// - One whose only etcd is gone lets requests hang, the kubelet's too, which delays the new etcd by some 45 s.
const WATCHER_SCRIPT = sh`# Runs a command, and meanwhile ends this node's API server once it can no longer serve.
listener() { ss -Hltnp | sed -n "s/.*((\"$1\",pid=\([0-9]*\).*/\1/p" | sed -n 1p; }
is_api() { grep -qsx kube-apiserver "/proc/$1/comm"; }
end() { sleep "$2"; if is_api "$1"; then echo "Ending API server $1: $3"; kill -KILL "$1"; fi; }
while sleep 0.3 && kill -0 $$ 2>/dev/null; do
  last_api=$api last_etcd=$etcd api=$(listener kube-apiserver) etcd=$(listener etcd)
  if [ -n "$last_api" ] && [ "$api" != "$last_api" ] && ! ss -Hltnp | grep -q "pid=$last_api,"; then
    end "$last_api" 3 'it has closed its port'
  elif [ -n "$last_etcd" ] && [ -z "$(listener etcd)" ] &&
    grep -qszx -- --etcd-servers=https://127.0.0.1:2379 "/proc/$api/cmdline"; then
    kill -TERM "$api"; end "$api" 2 'its only etcd has stopped'; api=
  fi
done &
trap 'kill $!' EXIT
"$@"`;

export function installFastRestart({ settings }: Hop, node: string): Task[] {
  if (!settings.fastRestart) return [];
  const task = onNode(node, {
    name: 'fast-restart',
    title: `Install the restart helper on ${node}`,
    why: 'An API server that can no longer serve lingers for up to a minute. Ending it sooner shortens the outage.',
    command: lines(sh`mkdir -p ${HOST_STATE_DIR}`, sh`cat >${WATCHER} <<'END'`, WATCHER_SCRIPT, 'END'),
  });
  return [task];
}

/** Runs `command` under the helper. */
export function watched({ settings }: Hop, command: string): string {
  return settings.fastRestart ? `${sh`bash ${WATCHER}`} ${command}` : command;
}

/** A new kubelet restarts the static pods some seconds after it starts, so the helper outlives the command. */
export function watchForAWhile({ settings }: Hop): string | undefined {
  return settings.fastRestart ? sh`systemd-run --quiet --collect /bin/bash ${WATCHER} sleep 45` : undefined;
}
