import type { CustomGate } from '../model/gate.ts';
import { PROBE_LABEL } from '../model/marks.ts';

/** Each probe pod answers HTTP here with its own name. */
export const PROBE_PORT = 8080;

/** The kubelet ends a probe pod after this long, if nobody removes it. */
export const PROBE_DEADLINE_SECONDS = 3600;

// /dev/shm is writable even with a read-only root, and a pod without volumes starts sooner.
export const PROBE_SERVER = `hostname >/dev/shm/index.html && exec httpd -f -p ${PROBE_PORT} -h /dev/shm`;

/** Meets the `restricted` Pod Security level. */
export const PROBE_SECURITY = {
  runAsNonRoot: true,
  runAsUser: 65534,
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

/** What a probe pod runs for one of the user's HTTP or TCP gates. It exits 0 when the gate passes. */
export function customGateCommand({ kind, target }: CustomGate): string[] {
  if (kind === 'http') return ['wget', '-q', '-Y', 'off', '-O', '/dev/null', target];
  const [, host = '', port = ''] = /^\[?(.*?)\]?:(\d+)$/.exec(target) ?? [];
  // Not every busybox has `nc -z`. This too ends as soon as it has connected.
  return ['nc', host, port, '-e', 'true'];
}

/**
 * Any user of a node can read wget's arguments, and busybox's takes a URL in no other way. So a URL with a secret
 * is read from standard input, and given to wget as a redirect from the pod's loopback address.
 */
export const redirectOn = (port: number): { url: string; script: string } => ({
  url: `http://127.0.0.1:${port}/`,
  script: String.raw`read -r url
printf 'HTTP/1.0 302 Found\r\nLocation: %s\r\n\r\n' "$url" | timeout 5 nc -l -p ${port} 127.0.0.1 >/dev/null 2>&1 &
sleep 1`,
});

const PROBES = { matchExpressions: [{ key: PROBE_LABEL, operator: 'Exists' }] };

/** The spec of a NetworkPolicy that lets probe pods, and no others, through a default deny. */
export const PROBE_POLICY = {
  podSelector: PROBES,
  policyTypes: ['Ingress', 'Egress'],
  ingress: [{ from: [{ podSelector: PROBES }] }],
  egress: [{}],
};
