import { readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { $ } from 'zx';
import { running } from '../../lab/layout.ts';
import { runbookCommands } from '../../support/runbook.ts';
import { cordonedNodes, expectClusterAt, expectExit, kubeletVersions } from '../support/expectations.ts';
import { useLab, workload } from '../support/lab.ts';

const lab = useLab({ planes: 1, workers: 2, version: '1.32.2' });
const [PLAN, CONFIG] = [running('approved.json'), running('approved.yaml')];
const FLAGS = ['--to', '1.32.3', '--surge', '--delete-emptydir-data', '--no-rehearsal', '--config', CONFIG];
const PATCH = '/etc/patches/kubeletconfiguration.yaml';
const SCRIPT = '/usr/local/bin/take-out';

function withEmptyDir(name: string, spec = {}) {
  const [deployment] = workload({ name, replicas: 1 });
  Object.assign(deployment.spec.template.spec, { volumes: [{ name: 'data', emptyDir: {} }] }, spec);
  return [deployment];
}

const whenReady = (name: string) => lab.kubectl('rollout', 'status', `deployment/${name}`, '--timeout=2m');
const remove = (name: string) => lab.kubectl('delete', 'deployment', name, '--cascade=foreground');
const apply = (...flags: string[]) => lab.upgrade(['apply', PLAN, '--config', CONFIG, ...flags]);

describe('a plan that is approved, and run a week later', () => {
  beforeAll(async () => {
    await lab.apply([...withEmptyDir('cache'), ...workload({ name: 'solo', replicas: 1, budget: 0 })]);
    for (const { name } of lab.nodes())
      await lab.ssh(
        name,
        `mkdir /etc/patches; echo 'maxPods: 111' >${PATCH}; echo '#!/bin/sh' >${SCRIPT}; chmod +x ${SCRIPT}`,
      );
    writeFileSync(CONFIG, `kubeadm: {patches: /etc/patches}\nhooks: {beforeDrain: [{run: take-out, on: node}]}\n`);
    await Promise.all(['cache', 'solo'].map(whenReady));
  });

  test("the reviewer's pages name the data that is deleted, and have the file's digest", async () => {
    const { stdout } = expectExit(await lab.upgrade(['plan', ...FLAGS, '--review', '--save', PLAN]), 0);
    console.log(stdout);
    expect(stdout).toContain('| Deployment/default/cache | loses its emptyDir data (volume data) |');
    expect(stdout).toContain(`Digest of this plan: ${JSON.parse(readFileSync(PLAN, 'utf8')).digest}`);
  });

  test('new data, another patch and another script on a node are refused', async () => {
    await lab.apply(withEmptyDir('later'));
    await lab.ssh('worker', `echo 'maxPods: 222' >${PATCH}`);
    await lab.ssh('worker2', `echo 'echo more' >>${SCRIPT}`);
    await whenReady('later');
    const { stderr } = expectExit(await apply(), 3);
    console.log(stderr);
    expect(stderr).toContain('Deployment/default/later loses its emptyDir data');
    expect(stderr).toContain("node worker: the digest of kubeadm's patches");
    expect(stderr).toContain('node worker2: the digest of the scripts that its hooks call');

    await remove('later');
    await lab.ssh('worker', `echo 'maxPods: 111' >${PATCH}`);
    await lab.ssh('worker2', `echo '#!/bin/sh' >${SCRIPT}`);
  });

  test('a safer setting is accepted, and data that appears during the run is not deleted', async () => {
    const run = lab.startUpgrade(['apply', PLAN, '--config', CONFIG, '--node', 'cp,worker', '--soak', '5s']);
    await run.waitForLine(/Gates, before anything changes/);
    await lab.apply(withEmptyDir('sudden', { nodeSelector: { 'kubernetes.io/hostname': 'worker' } }));
    await whenReady('sudden');
    const pod = () => lab.kubectl('get', 'pods', '-l', 'app=sudden', '-o', 'name');
    const before = await pod();
    const { output } = expectExit(await run.ended, 3);
    console.log(output);

    expect(output).toContain('setting: --soak 5s; approved: no --soak');
    expect(output.replace(/\s+/g, ' ')).toMatch(/default\/sudden-\S+ would lose its emptyDir data, and the plan that/);
    expect([await pod(), await cordonedNodes(lab)]).toEqual([before, []]);
    await remove('sudden');
    console.log(expectExit(await apply('--node', 'worker'), 0).output);
    expect(await kubeletVersions(lab)).toEqual({ cp: 'v1.32.3', worker: 'v1.32.3', worker2: 'v1.32.2' });
  });

  test('the runbook of a plan with --surge and --wait-for-jobs drains past a budget that allows nothing', async () => {
    expect(await lab.kubectl('get', 'pods', '-l', 'app=solo', '-o', 'jsonpath={..nodeName}')).toBe('worker2');
    const flags = [...FLAGS, '--wait-for-jobs', '--drain-timeout', '90s', '-o', 'markdown'];
    for (const { node, command } of runbookCommands(expectExit(await lab.upgrade(['plan', ...flags]), 0).stdout)) {
      if (node) await lab.ssh(node, command);
      else await $({ env: { ...process.env, KUBECONFIG: lab.kubeconfig, HOME: running() } })`bash -e -c ${command}`;
    }
    await expectClusterAt(lab, '1.32.3');
    expect(await lab.kubectl('get', 'pods', '-l', 'app=solo', '-o', 'jsonpath={..nodeName}')).toBe('worker');
  });
});
