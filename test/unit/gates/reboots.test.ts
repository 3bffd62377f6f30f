import { expect, test } from 'vitest';
import { runGates } from '../../../src/actions/gates.ts';
import { createGates } from '../../../src/gates/index.ts';
import { ApiError } from '../../../src/kube/kube.ts';
import { CLUSTER_GATES } from '../../../src/model/gate.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { snapshot, VERSION } from '../../support/index.ts';
import { cluster, failed, finish } from './support.ts';

const REBOOTED = 'worker rebooted, and this run did not order that: the boot ID has changed.';

function boot(name: string, id: string): void {
  cluster.objects.nodes!.find(({ metadata }) => metadata.name === name).status.nodeInfo.bootID = id;
}

function open() {
  for (const name of ['cp', 'worker', 'worker2']) boot(name, 'first');
  const atStart = snapshot();
  atStart.resources.nodes = structuredClone(cluster.objects.nodes);
  const settings = { ...DEFAULT_SETTINGS, gateTimeoutSeconds: 30 };
  const gates = createGates(cluster, { settings, chosen: new Set(), snapshot: atStart });
  return { ...gates, all: () => finish(gates.cluster([...CLUSTER_GATES], { focus: [] })) };
}

const cutServices = () => (cluster.isCut = (node, command) => node === 'worker' && command.includes('10.96.'));
const diagnosisOf = (results) => results.find(({ diagnosis }) => diagnosis).diagnosis;

test('a node that rebooted by itself is the cause, and neither kube-proxy nor a firewall is blamed', async () => {
  const gates = open();
  boot('worker', 'second');
  cutServices();
  const diagnosis = diagnosisOf(await gates.all());
  expect(diagnosis).toMatchObject({ cause: 'reboot', summary: REBOOTED });
  expect(JSON.stringify(diagnosis)).not.toMatch(/kube-proxy|firewall/);
});

test('a reboot that the node recovered from is a warning, and is not blamed for a later fault', async () => {
  const gates = open();
  boot('worker', 'second');
  const results = await gates.all();
  expect([failed(results), results.flatMap(({ warning }) => warning ?? [])]).toEqual([[], [REBOOTED]]);
  cutServices();
  expect(diagnosisOf(await gates.all()).cause).toBe('kube-proxy');
});

test('a reboot that the run ordered is waited for, and is no cause', async () => {
  const gates = open();
  gates.noteReboot('worker', { before: 'first', after: 'second' });
  const early = await finish(gates.node('worker', { version: VERSION }));
  expect([early.summary, early.diagnosis!.cause]).toEqual([expect.stringContaining('since its reboot'), undefined]);
  boot('worker', 'second');
  cutServices();
  expect(diagnosisOf(await gates.all()).cause).toBe('kube-proxy');
});

test('while the API is down, the hosts show a reboot', async () => {
  const gates = open();
  cluster.intercept = () => {
    throw new ApiError(0, 'connection refused');
  };
  const host = () => ({ run: async () => ({ stdout: 'second 1800000000\n' }) });
  const context = { gates: async () => gates, host, node: '', step: {}, outOfService: [], emit: () => undefined };
  await expect(finish(runGates({ gates: ['control-plane'] }, context))).rejects.toThrow(
    'The control-plane gate failed.\ncp rebooted, and this run did not order that',
  );
});
