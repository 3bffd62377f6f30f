import { mkdir } from 'node:fs/promises';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { backUp } from '../../../playbooks/backup.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { stepsOf } from '../../../src/model/stage.ts';
import { planSteps } from '../../../src/plan/steps.ts';
import { readSnapshot } from '../../../src/read/snapshot.ts';
import { running } from '../../lab/layout.ts';
import { expectExit } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';
import { etcdVersion } from '../support/mishaps.ts';

const lab = useLab({ planes: 1, workers: 0, version: '1.33.4' });
const BACKUPS = '/var/lib/kubeadm-upgrade/backups';

describe("etcd 3.6.4's image, which cannot restore its own snapshot", () => {
  async function backUpNow(): Promise<string> {
    await mkdir(running('snapshots'), { recursive: true });
    const file = running('snapshots', `${Date.now()}.json`);
    expectExit(await lab.upgrade(['snapshot', file]), 0);
    const { first } = planSteps(await readSnapshot([file]), { to: '1.34.0', settings: DEFAULT_SETTINGS });
    return lab.ssh('cp', stepsOf(backUp(first, [], true)).at(-1)!.command);
  }

  beforeAll(async () => {
    await lab.ssh('cp', `sed -i 's/etcd:3.*/etcd:3.6.4-0/' /etc/kubernetes/manifests/etcd.yaml`);
    const patience = { timeout: 180_000, interval: 1000 };
    await vi.waitFor(async () => expect(await etcdVersion(lab)).toMatch(/ 3\.6\./), patience);
    await vi.waitFor(() => lab.kubectl('get', '--raw', '/readyz'), patience);
  });

  test('has no backup while nothing can be had that restores it', async () => {
    await lab.ssh('cp', 'sed -i.whole s/registry.k8s.io// /etc/hosts');
    await expect(backUpNow()).rejects.toThrow('Nothing here can restore');
    await lab.ssh('cp', `mv /etc/hosts.whole /etc/hosts; test ! -e ${BACKUPS}/1.34.0`);
  });

  test("is backed up with a later image's etcdutl", async () => {
    expect(await backUpNow()).toMatch(/The snapshot restores to [1-9]\d+ keys, at revision 1\d{9}/);
    expect(await lab.ssh('cp', `${BACKUPS}/1.34.0/etcdutl version`)).toContain('3.6.');
  });
});
