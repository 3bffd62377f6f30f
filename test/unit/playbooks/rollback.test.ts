import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { rollBack } from '../../../playbooks/rollback.ts';
import { DEFAULT_SETTINGS } from '../../../src/model/settings.ts';
import { snapshot } from '../../support/index.ts';
import { cluster, FRESH, planFor } from '../plan/clusters.ts';
import { asScript } from './as-script.ts';

function stepsFor(names: string[], etcd: 'stacked' | 'external' = 'stacked') {
  const backup = {
    path: '',
    takenAt: '',
    kilobytes: 1,
    kubeadm: '1.32.3',
    kubelet: '1.32.3',
    hasSnapshot: true,
    marks: [],
  };
  const nodes = names.map((name) => ({ name, controlPlane: name.startsWith('cp'), backup }));
  const manifest = { formatVersion: 1 as const, from: '1.32.3', to: '1.33.4', etcd, nodes };
  return rollBack({ manifest, nodes, stamp: 'STAMP', snapshot: snapshot(), settings: DEFAULT_SETTINGS });
}

test('the commands of a rollback', async () => {
  const script = asScript(stepsFor(['cp', 'worker']));
  expect(spawnSync('bash', ['-n'], { input: script, encoding: 'utf8' }).stderr).toBe('');
  await expect(script).toMatchFileSnapshot('golden/rollback.sh');
});

test('every control plane stops before any data moves, and all data moves before any starts', () => {
  const names = stepsFor(['cp1', 'cp2']).map(({ id }) => id.replace('rollback/', ''));
  expect(names.slice(names.indexOf('cp1/stopped'), -2).join(' ')).toBe(
    'cp1/stopped cp2/stopped cp1/data-restored cp2/data-restored cp1/rolled-back cp2/rolled-back',
  );
});

test('an external etcd is neither stopped nor restored', () => {
  const steps = stepsFor(['cp'], 'external').filter(({ action }) => action.type === 'shell');
  expect(asScript(steps)).not.toContain('etcd');
});

test('here and in an upgrade, the steps that fetch packages, and only they, have their addresses cleaned', () => {
  const steps = [...stepsFor(['cp', 'worker']), ...planFor(cluster(FRESH), { to: '1.33.4' }).steps];
  const cleaned = steps.filter(({ action }) => action.type === 'shell' && action.printsMirrors);
  expect(cleaned).not.toEqual([]);
  expect(cleaned).toEqual(steps.filter(({ command }) => command.includes('apt-get')));
});
