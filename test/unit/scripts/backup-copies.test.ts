import { statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { KEPT_PACKAGES } from '../../../playbooks/packages.ts';
import { script } from '../../../src/base/script.ts';
import { scriptFor } from '../../../src/actions/shell.ts';
import { BACKUPS_DIR, COPIES_DIR } from '../../../src/model/backup.ts';
import { BACKUP, ETCD_DATA, NEW, OLD, ScratchNode } from './node.ts';
import { prove, runCleanly } from './proof.ts';
import { ON_LINUX, program } from './scratch-root.ts';

/** Runs steps as the executor does, and returns the external commands that they called. */
function perform(node: ScratchNode, steps): string {
  const runs = steps.map(({ command, action }) => node.run(scriptFor(command, action.doneWhen)));
  for (const { status, stdout, stderr } of runs) expect(status, stdout + stderr).toBe(0);
  return runs.flatMap(({ calls }) => calls).join('\n');
}

const named = (node: ScratchNode, pattern: RegExp) => node.upgradeSteps().filter(({ id }) => pattern.test(id));
const backUp = (node: ScratchNode) => perform(node, named(node, /old-packages|backup/));
const summed = (node: ScratchNode) => node.read(`${BACKUP}/SHA256SUMS`)!.match(/(?<= {2}).+/g)!;

function expectWhole(node: ScratchNode): void {
  expect([...summed(node), 'SHA256SUMS'].toSorted()).toEqual(node.list(BACKUP).toSorted());
  expect(node.run(`cd ${BACKUP}; sha256sum --check --quiet SHA256SUMS`).status).toBe(0);
}

function goBack(node: ScratchNode): void {
  perform(node, named(node, /^(?!.*(copies|old-packages|backup))/));
  node.remove('state/registry');
  for (const step of node.rollbackSteps()) runCleanly(node, step);
  expect(node.versions()).toEqual([OLD]);
}

function staged(...which: ConstructorParameters<typeof ScratchNode>): ScratchNode {
  const node = new ScratchNode(...which);
  perform(node, node.copySteps());
  return node;
}

describe.runIf(ON_LINUX)('the copies that stage makes', () => {
  test.each([
    ['cp', 'apt'],
    ['worker', 'dnf'],
    ['worker', 'binary'],
  ] as const)('save the backup of %s with %s that work, and leave it the same', (...which) => {
    const [node, unstaged] = [staged(...which), new ScratchNode(...which)];
    expect(perform(node, node.copySteps())).not.toMatch(/^(cp|apt-get|dnf|ctr)#/m);
    expect(backUp(node)).not.toMatch(/^(cp#.*program-|apt-get#|dnf#|ctr#.* export|sha256sum#.*program-)/m);
    backUp(unstaged);

    expect(node.list(BACKUP)).toEqual(unstaged.list(BACKUP));
    expect(node.list(BACKUPS_DIR)).toEqual([NEW]);
    expectWhole(node);
    goBack(node);
  });

  test('are not listed as a backup, and leave the snapshot to the run', () => {
    const node = staged('cp');
    expect(node.run(script('backup/list', { BACKUPS: BACKUPS_DIR }))).toMatchObject({ status: 0, stdout: '' });
    node.write(ETCD_DATA, '45 900\n');
    backUp(node);
    expect(node.read(`${BACKUP}/etcd.db`)).toBe('45 900\n');
  });

  test.each([
    ['a program has been replaced', (node) => node.write('usr/bin/kubelet', `${program('kubelet', OLD)}# rebuilt\n`)],
    ['a copy is truncated', (node) => node.write(`${COPIES_DIR}/images.tar`, '')],
    ['a copy is gone', (node) => node.remove(`${COPIES_DIR}/program-kubectl`)],
    ['their sums are damaged', (node) => node.write(`${COPIES_DIR}/SHA256SUMS`, '0  programs\n')],
  ])('are not used once %s', (_, spoil) => {
    const node = staged('cp');
    spoil(node);
    backUp(node);

    expect(node.read(`${BACKUP}/program-kubelet`)).toBe(node.read('usr/bin/kubelet'));
    expect(summed(node)).toEqual(
      expect.arrayContaining(['images.tar', 'program-kubectl', expect.stringMatching(/deb$/)]),
    );
    expectWhole(node);
  });

  test('get the packages later, if the repository was down', () => {
    const node = new ScratchNode('worker');
    runCleanly(node, node.copySteps().at(-1)!);
    backUp(node);
    expect(summed(node).filter((name) => name.endsWith('.deb'))).toHaveLength(3);
    expectWhole(node);
  });

  test('are not made where they would bring the disk to an eviction threshold', () => {
    const node = new ScratchNode('worker');
    node.write('state/free-mib', '15100');
    expect(node.run(node.copySteps().at(-1)!.command)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('is too full'),
    });
    expect(node.list(BACKUPS_DIR)).toEqual([]);
  });

  test('take no packages that an earlier run left, when apply makes them', () => {
    const node = new ScratchNode('cp');
    node.write(`${KEPT_PACKAGES}/kubelet_1.31.0.deb`, 'old');
    perform(node, named(node, /copies|old-packages|backup/));
    expect(summed(node).filter((name) => name.startsWith('kubelet_'))).toEqual([`kubelet_${OLD}.deb`]);
    expectWhole(node);
  });

  test('are made and used with each external command failing in turn', { timeout: 300_000 }, () => {
    const node = new ScratchNode('worker');
    const [fetch, copies] = node.copySteps();
    runCleanly(node, fetch!);
    prove(node, copies!);
    prove(node, named(node, /backup/)[0]!);
    expectWhole(node);
  });
});

describe.runIf(ON_LINUX)('a backup that an earlier run took', () => {
  function stoppedBeforeKubeadm(): ScratchNode {
    const node = new ScratchNode('cp');
    perform(node, named(node, /download|old-packages|backup|install-kubeadm/));
    node.write(ETCD_DATA, '45 900\n');
    return node;
  }

  test('gets a new snapshot while nothing has moved, and keeps the kubeadm of before', () => {
    const node = stoppedBeforeKubeadm();
    backUp(node);
    backUp(node);

    expect(node.list(BACKUPS_DIR)).toEqual([NEW, `${NEW}-earlier`]);
    expect(statSync(node.path(`${BACKUP}/images.tar`)).nlink).toBe(2);
    expectWhole(node);
    goBack(node);
    expect(node.read(ETCD_DATA)).toBe('45 1000000900\n');
  });

  test('is taken anew where a patch release has come in between', () => {
    const node = stoppedBeforeKubeadm();
    for (const file of [
      'usr/bin/kubelet',
      ...['etcd', 'kube-apiserver'].map((name) => `etc/kubernetes/manifests/${name}.yaml`),
    ])
      node.write(file, node.read(file)!.replace(OLD, '1.32.9').replace('3.5.24', '3.5.25'));
    backUp(node);
    expect(node.read(`${BACKUP}/versions`)).toContain('kubelet v1.32.9');
    expect(node.read(`${BACKUP}/etcd.db`)).toBe('45 900\n');
  });

  test('is kept once etcd has moved', () => {
    const node = stoppedBeforeKubeadm();
    const manifest = 'etc/kubernetes/manifests/etcd.yaml';
    node.write(manifest, node.read(manifest)!.replace('3.5.24', '3.6.5'));
    backUp(node);
    expect([node.list(BACKUPS_DIR), node.read(`${BACKUP}/etcd.db`)]).toEqual([[NEW], '40 500\n']);
  });
});
