import { expect, test } from 'vitest';
import { runPreflight } from '../../../preflight/run.ts';
import { workloadChecks } from '../../../preflight/workloads/index.ts';
import type { Node } from '../../../src/model/objects/node.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { meta, pod, type PodOptions, snapshot } from '../../support/index.ts';
import { withAdviceRules } from '../../support/advice-rules.ts';

const NODES = ['cp', 'worker', 'worker2'];
const HOSTNAME = 'kubernetes.io/hostname';
const PINNED = { nodeSelector: { [HOSTNAME]: 'worker' } };
const CORDONED = { unschedulable: true };
const tainted = (key: string) => ({ taints: [{ key, effect: 'NoSchedule' }] });
const CLAIM = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
const nodeSelectorTerms = [{ matchExpressions: [{ key: HOSTNAME, operator: 'In', values: ['worker'] }] }];

function judge(worker: Node['spec'], options: PodOptions, settings = {}) {
  const state = snapshot({
    add: {
      pods: [pod('db-0', { node: 'worker', owner: 'StatefulSet/db', labels: { app: 'db' }, ...options })],
      services: [{ metadata: meta('db'), spec: { selector: { app: 'db' } } }],
      persistentVolumes: [
        {
          metadata: { name: 'pv' },
          spec: {
            claimRef: meta('data'),
            accessModes: ['ReadWriteOnce'],
            nodeAffinity: { required: { nodeSelectorTerms } },
          },
        },
      ],
    },
  });
  Object.assign(state.resources.nodes![1]!.spec!, worker);
  const input = { snapshot: state, from: '1.32.3', to: '1.33.4', chosen: new Set(NODES), toDrain: NODES };
  return runPreflight(
    { ...input, settings: { ...DEFAULT_SETTINGS, force: true, ...settings } },
    withAdviceRules(workloadChecks),
  );
}

test.each([
  ['pinned to a cordoned node', CORDONED, { spec: PINNED }, true],
  ['whose volume is on a cordoned node, even with --force', CORDONED, { spec: CLAIM }, true],
  ['pinned to a node that was tainted after it started', tainted('gpu'), { spec: PINNED }, true],
  ['whose label no node has any more', {}, { spec: { nodeSelector: { disk: 'ssd' } } }, true],
  ['pinned to a node in service', {}, { spec: PINNED }, false],
  ['on a cordoned node, and free to move', CORDONED, {}, false],
  ['that tolerates the cordon', CORDONED, { spec: { ...PINNED, tolerations: [{ operator: 'Exists' }] } }, false],
  ['pinned to a node under memory pressure', tainted('node.kubernetes.io/memory-pressure'), { spec: PINNED }, false],
  ['that is down already', CORDONED, { spec: PINNED, ready: false }, false],
  ['that has finished', CORDONED, { spec: PINNED, phase: 'Succeeded' }, false],
])('a pod %s', (_, worker, options, blocks) => {
  const { findings, workloads } = judge(worker, options);
  const blockers = findings.filter(({ severity }) => severity === 'blocker');
  expect(blockers).toMatchObject(blocks ? [{ check: 'drain-capacity', objects: ['StatefulSet/default/db'] }] : []);
  if (blocks) expect(JSON.stringify([findings, workloads])).not.toMatch(/until (its|their) node is back/);
});

test('its advice names the cordon, and the --ignore that it offers lowers it', () => {
  const own = (settings = {}) =>
    judge(CORDONED, { spec: PINNED }, settings).findings.find(({ check }) => check === 'drain-capacity')!;
  expect(own().fix).toContain('kubectl uncordon worker');
  const ignored = own({ ignore: { [/--ignore (\S+)\./.exec(own().fix)![1]!]: '' } });
  expect(ignored).toMatchObject({ severity: 'warning', fix: expect.not.stringContaining('--ignore') });
});
