import { UpgradeError } from '../../base/errors.ts';
import type { Host } from '../../host/host.ts';
import { readBackups, stateOf } from '../../state/backups.ts';
import type { ChangeKind } from '../kind.ts';

const isUnfinished = async (host: Host, signal?: AbortSignal): Promise<boolean> =>
  (await readBackups(host, signal)).some((backup) => stateOf(backup) === 'rollback-unfinished');

export const rollback: ChangeKind = {
  id: 'rollback',
  title: 'an unfinished rollback',
  keptIn: 'node',
  async list(host, { hostFlag }) {
    if (!(await isUnfinished(host))) return [];
    const description = `A rollback is unfinished on ${host.node}.`;
    return [{ objects: [`Node/${host.node}`], description, finish: `upgrade rollback${hostFlag}` }];
  },
  // It replaces etcd's data, so no other command may finish it.
  async finish(host, { signal, hostFlag }) {
    if (!(await isUnfinished(host, signal))) return;
    throw new UpgradeError(
      `A rollback is unfinished on ${host.node}; finish it first with: upgrade rollback${hostFlag}`,
    );
  },
};
