import { cpSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { script } from '../../../src/base/script.ts';
import { parseBackup } from '../../../src/cluster/backups.ts';
import { BACKUPS_DIR } from '../../../src/model/backup.ts';
import { BACKUP, ETCD_DATA, NEW, OLD, ScratchNode } from './node.ts';
import { call, prove, runCleanly } from './proof.ts';
import { ON_LINUX } from './scratch-root.ts';

const MANIFEST = 'etc/kubernetes/manifests/kube-apiserver.yaml';
const KEPT = 'etc/kubernetes/tmp/kubeadm-backup-manifests';
const listed = (node: ScratchNode) =>
  parseBackup(node.run(script('backup/list', { BACKUPS: BACKUPS_DIR })).stdout.split('\n')[0]!, 'cp');

/** An upgraded control plane that has lost its backup. `upload` brings the files of one that has other keys. */
function afterLoss() {
  const node = new ScratchNode('cp');
  const old = node.read(MANIFEST)!;
  for (const step of node.upgradeSteps()) runCleanly(node, step);
  const { images, takenAt } = listed(node);
  node.run(`mv ${BACKUP} /var/other`);
  node.write('etc/kubernetes/pki/apiserver.key', 'our key');
  node.write(`${KEPT}-2025-01-01-00-00-00/kube-apiserver.yaml`, `${old}# before an edit\n`);
  node.write(`${KEPT}-2026-01-01-00-00-00/kube-apiserver.yaml`, `${old}# ours\n`);
  node.write(`${KEPT}-2026-01-02-00-00-00/kube-apiserver.yaml`, old.replace(OLD, NEW));
  cpSync(node.path('var/other'), node.path(`${BACKUP}.partial`), { recursive: true });
  const IMAGES = Object.entries(images).map((pair) => pair.join('='));
  return { node, takenAt, rebuild: call('backup/rebuild', { BACKUP, TAKEN_AT: takenAt, IMAGES }) };
}

describe.runIf(ON_LINUX)('a backup that is rebuilt from that of another control plane', () => {
  test("holds this node's own keys and last old manifests, and restores", { timeout: 300_000 }, () => {
    const { node, takenAt, rebuild } = afterLoss();
    prove(node, rebuild, [`rm -rf ${BACKUP}.partial; cp -r /var/other ${BACKUP}.partial`, rebuild.command]);
    expect(listed(node)).toMatchObject({ takenAt, kubelet: OLD, manifest: { from: OLD } });

    node.remove('etc/kubernetes/pki');
    for (const step of node.rollbackSteps()) runCleanly(node, step);
    expect(node.read(MANIFEST)).toMatch(/v1\.32\.3\n# ours\n$/);
    expect([node.read('etc/kubernetes/pki/apiserver.key'), node.read(ETCD_DATA)]).toEqual([
      'our key',
      '40 1000000500\n',
    ]);
  });

  test.each([
    ['etc/kubernetes/tmp', `no manifest for registry.k8s.io/kube-apiserver:v${OLD}`],
    ['usr/bin/kubectl', 'kubectl is not installed'],
  ])('is refused without %s, and leaves nothing', (lost, complaint) => {
    const { node, rebuild } = afterLoss();
    node.remove(lost);
    expect(node.run(rebuild.command)).toMatchObject({ status: 1, stderr: expect.stringContaining(complaint) });
    expect(node.list(BACKUPS_DIR)).toEqual([]);
  });
});

test.runIf(ON_LINUX)('a backup is labelled by the manifest that it holds, whatever its backup.json says', () => {
  const node = new ScratchNode('cp');
  node.write(MANIFEST, node.read(MANIFEST)!.replace(OLD, NEW));
  runCleanly(
    node,
    node.upgradeSteps().find(({ id }) => id.endsWith('/backup'))!,
  );
  expect(JSON.parse(node.read(`${BACKUP}/backup.json`)!).from).toBe(OLD);
  expect(listed(node).manifest!.from).toBe(NEW);
});
