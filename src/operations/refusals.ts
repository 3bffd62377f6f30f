import { snapshotTaker } from '../../playbooks/backup.ts';
import { OLDEST_PACKAGED } from '../../preflight/versions/coverage.ts';
import { unique } from '../base/collections.ts';
import { EXIT, UpgradeError, UsageError } from '../base/errors.ts';
import type { Plan } from '../model/plan.ts';
import type { Settings } from '../settings/index.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { onlyMaintains } from '../model/stage.ts';
import { isBehind, nodeVersionsOf } from '../cluster/node-versions.ts';
import { minorOf } from '../cluster/versions.ts';
import { listOf } from '../base/words.ts';

export function refuseIfBlocked({ findings }: Plan): void {
  const checks = unique(findings.filter(({ severity }) => severity === 'blocker').map(({ check }) => check));
  if (checks.length > 0) throw new UpgradeError(`Preflight blocks the upgrade: ${listOf(checks)}.`, EXIT.blocked);
}

/** Plans that can be printed, but not run. */
export function refuseIfUnrunnable({ steps }: Plan, settings: Settings): void {
  const hops = onlyMaintains(steps) ? [] : unique(steps.map(({ hop }) => hop));
  const unpackaged = hops.find((hop) => isBehind(hop, OLDEST_PACKAGED));
  if (unpackaged && !settings.binaries) {
    throw new UsageError(
      `pkgs.k8s.io serves nothing before ${OLDEST_PACKAGED}, so apply cannot reach ${unpackaged}; make that hop by hand, or give --binaries.`,
    );
  }
  const withoutPatch = hops.find((hop) => hop === minorOf(hop));
  if (withoutPatch)
    throw new UsageError(
      `No patch release of ${withoutPatch} was found for every node; name one, as in --to ${withoutPatch}.0.`,
    );
}

/** Whether the plan restarts control planes over an external etcd that this tool cannot back up. */
export function lacksEtcdBackup({ steps }: Plan, snapshot: Snapshot): boolean {
  const restartsPlanes = steps.some(({ restarts }) => restarts === 'control-plane');
  return restartsPlanes && !snapshotTaker({ snapshot, nodeVersions: nodeVersionsOf(snapshot) });
}
