import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { firstGates, nodeGate } from '../../../playbooks/gates.ts';
import { GATES, type GateId } from '../../../src/model/gate.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { daemonSet, deployment, snapshot } from '../../support/index.ts';

const calico = snapshot({
  add: {
    daemonSets: [daemonSet('kube-system/calico-node', { labels: { 'k8s-app': 'calico-node' } })],
    deployments: [deployment('kube-system/calico-kube-controllers')],
  },
});
const impatient = { ...DEFAULT_SETTINGS, gateTimeoutSeconds: 0 };

/** Runs a command with a shell function in place of kubectl. */
const run = (kubectl: string, command: string) =>
  spawnSync('bash', ['-ec', `kubectl() { ${kubectl}; }; sleep() { :; }\n${command}`], { encoding: 'utf8' });

const only = (wanted?: GateId) =>
  firstGates({ snapshot: calico, settings: { ...impatient, skipGates: GATES.filter((gate) => gate !== wanted) } })
    .command;

test('failing traffic fails the command, after the probes are deleted', () => {
  const kubectl = 'case $3 in exec) return $broken ;; *) echo "$3" ;; esac';
  const command = only('dns');
  expect(run(kubectl, `broken=0\n${command}`).status).toBe(0);
  expect(run(kubectl, `broken=1\n${command}`)).toMatchObject({ status: 1, stdout: expect.stringMatching(/delete\n$/) });
});

test('a lease that is not renewed fails the command', () => {
  const command = only('control-plane');
  expect(run('date +a%N; date +b%N', command).status).toBe(0);
  expect(run('date +a%N; echo still', command).status).toBe(1);
});

test.each([
  ['Ready,SchedulingDisabled <none> 1d v1.33.4', '1.33.4', 0],
  ['Ready <none> 1d v1.33.4', '1.33', 0],
  ['NotReady <none> 1d v1.33.4', '1.33.4', 1],
  ['Ready <none> 1d v1.33.40', '1.33.4', 1],
])('a node shown as %s, expected on %s', (row, version, status) => {
  expect(
    run(
      `echo 'worker ${row}'`,
      nodeGate({ snapshot: snapshot(), settings: impatient }, 'worker', version, false).command,
    ).status,
  ).toBe(status);
});

test('a skipped gate is named, and runs nothing', () => {
  const command = only();
  expect(command).toContain('--skip-gate');
  expect(run('return 1', command).status).toBe(0);
});
