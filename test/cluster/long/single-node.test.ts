import { describe, expect, test } from 'vitest';
import { ssh } from '../../lab/access.ts';
import { expectClusterAt, expectNoTraces } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';

const lab = useLab({ planes: 1, workers: 0, externalEtcd: true });

const CONFIG = `
hooks:
  beforeRun: [{ run: 'echo $UPGRADE_HOOK $UPGRADE_TO >>/tmp/hooks', on: local }]
  afterDrain: [{ run: 'echo $UPGRADE_HOOK $UPGRADE_NODE $(id -un) >>/tmp/hooks-of-root', on: node }]`;

/** As a student would: on the node itself, as its ordinary user, who has no SSH key there. */
function upgradeOnTheNode(args: string) {
  return ssh('cp', `cd /home/student && sudo -iu student ${lab.upgradeOnHost()} ${args} 2>&1`, { nothrow: true });
}

describe('a single node with an external etcd, upgraded from the node itself', () => {
  test('apply --yes refuses until the user vouches for a backup of etcd', async () => {
    await lab.ssh(
      'cp',
      `install -D -o student /etc/kubernetes/admin.conf /home/student/.kube/config\ncat >/home/student/upgrade.yaml <<'END'${CONFIG}\nEND`,
    );
    const run = await upgradeOnTheNode('apply --to 1.33 --yes');
    expect(run.exitCode, run.stdout).toBe(3);
    expect(run.stdout).toContain('--external-etcd-backed-up');
  });

  test('it then upgrades, and runs the hooks', async () => {
    const run = await upgradeOnTheNode('apply --to 1.33 --yes --external-etcd-backed-up');
    expect(run.exitCode, run.stdout).toBe(0);
    console.log(run.stdout);

    await expectClusterAt(lab, '1.33.4');
    await expectNoTraces(lab);
    expect(await lab.ssh('cp', 'cat /tmp/hooks /tmp/hooks-of-root')).toBe('beforeRun 1.33.4\nafterDrain cp root');
  });
});
