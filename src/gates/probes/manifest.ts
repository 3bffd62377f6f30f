import { PROBE_LABEL, STATE_NAME } from '../../model/marks.ts';
import type { Node } from '../../model/objects/node.ts';
import { PROBE_DEADLINE_SECONDS, PROBE_PORT, PROBE_SECURITY, PROBE_SERVER } from '../../cluster/probe.ts';

export const PROBE_CONTAINER = 'probe';

export interface ProbeSpec {
  name: string;
  node: Node;
  /** The value of the probe label, which marks the objects of this run. */
  run: string;
  image: string;
  pullSecrets: readonly string[];
}

/** The `app.kubernetes.io` labels, the owner, the limits and the two probes are for Kyverno's and Gatekeeper's sample policies. */
export function probePod({ name, node, run, image, pullSecrets }: ProbeSpec): object {
  const { name: nodeName, uid } = node.metadata;
  const listens = { tcpSocket: { port: PROBE_PORT } };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      labels: {
        [PROBE_LABEL]: run,
        'app.kubernetes.io/name': `${STATE_NAME}-probe`,
        'app.kubernetes.io/managed-by': STATE_NAME,
        // A service mesh's sidecar would answer in place of the network.
        'sidecar.istio.io/inject': 'false',
      },
      annotations: { 'linkerd.io/inject': 'disabled' },
      ownerReferences: uid && [{ apiVersion: 'v1', kind: 'Node', name: nodeName, uid }],
    },
    spec: {
      nodeName,
      tolerations: [{ operator: 'Exists' }],
      restartPolicy: 'Never',
      activeDeadlineSeconds: PROBE_DEADLINE_SECONDS,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      imagePullSecrets: pullSecrets.map((secret) => ({ name: secret })),
      containers: [
        {
          name: PROBE_CONTAINER,
          image,
          imagePullPolicy: 'IfNotPresent',
          command: ['sh', '-c', PROBE_SERVER],
          securityContext: { ...PROBE_SECURITY, runAsGroup: PROBE_SECURITY.runAsUser },
          resources: {
            // Asking for nothing, it is admitted on a full node, and takes no room from the pods that a drain moves.
            requests: { cpu: '0', memory: '0', 'ephemeral-storage': '0' },
            limits: { cpu: '200m', memory: '128Mi', 'ephemeral-storage': '64Mi' },
          },
          readinessProbe: listens,
          // It never runs: on a broken network it would end the very pod that shows the fault.
          livenessProbe: { ...listens, initialDelaySeconds: PROBE_DEADLINE_SECONDS },
        },
      ],
    },
  };
}
