import { split } from 'shlex';
import { describe, expect, it } from 'vitest';
import { webhookDeadlock } from '../../../preflight/workloads/webhook-deadlock.ts';
import { collectCluster } from '../../../src/collect/cluster.ts';
import { connect } from '../../../src/kube/connect.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { runCheck } from '../../support/run-check.ts';
import { BUSYBOX_IMAGE, type Lab } from '../support/lab.ts';

const service = { namespace: 'default', name: 'dead-policy' };
const objects = [
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: service,
    spec: { selector: { app: 'absent' }, ports: [{ port: 443 }] },
  },
  {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'dead-policy' },
    webhooks: [
      {
        name: 'pods.example.test',
        clientConfig: { service },
        rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        timeoutSeconds: 2,
      },
    ],
  },
];

export function deadWebhookSuite(lab: Lab): void {
  async function findings() {
    const kube = await connect({ kubeconfig: lab.kubeconfig });
    const snapshot = await collectCluster(kube, { settings: DEFAULT_SETTINGS }).finally(() => kube.close());
    const { drafts, skipped } = runCheck(webhookDeadlock, snapshot);
    expect(skipped).toBeUndefined();
    return drafts;
  }

  const tryPod = () =>
    lab.kubectl('-n', 'kube-system', 'run', 'trial', `--image=${BUSYBOX_IMAGE}`, '--dry-run=server').catch(String);

  describe('a dead fail-closed webhook', () => {
    it('blocks while it really refuses pods, and the printed command cures both', async () => {
      await lab.apply(objects);
      try {
        await expect.poll(tryPod, { timeout: 30_000 }).toContain('failed calling webhook');
        const [finding, ...others] = await findings();
        expect(others).toEqual([]);
        expect(finding).toMatchObject({
          severity: 'blocker',
          objects: ['ValidatingWebhookConfiguration/dead-policy', 'Service/default/dead-policy'],
        });

        const command = finding!.fix.split('\n').find((line) => line.includes('Ignore'))!;
        await lab.kubectl(...split(command).slice(1));
        await expect.poll(tryPod, { timeout: 30_000 }).toContain('pod/trial created');
        expect(await findings()).toEqual([]);
      } finally {
        await lab.delete(objects);
      }
    });
  });
}
