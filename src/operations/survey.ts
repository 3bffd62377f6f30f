import { unique } from '../base/collections.ts';
import { minorOf } from '../cluster/versions.ts';
import { collectCluster } from '../collect/cluster.ts';
import { collectHosts, collectImages } from '../collect/hosts/index.ts';
import { retrying, type RetryOptions } from '../kube/retry.ts';
import type { RunRecord } from '../model/run-record.ts';
import type { Settings } from '../settings/index.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { withRecordedSettings } from '../plan/recorded-settings.ts';
import { findUpgradePath, type Request } from '../plan/target.ts';
import { withRelaxedBudgets } from '../state/fixes.ts';
import { readRecord } from '../state/record.ts';
import { unlessAborted } from '../system/abort.ts';
import type { Session } from './session.ts';
import { withAddons } from './survey-addons.ts';

/** Up to this many nodes, every host is read even when `--node` names a few, since some checks compare them. */
export const SMALL_CLUSTER = 50;

export interface Survey {
  snapshot: Snapshot;
  record?: RunRecord;
  /** The user's, with those that an unfinished upgrade began with. */
  settings: Settings;
}

async function read(session: Session, request: Request, retry: RetryOptions): Promise<Survey> {
  const { kube, hosts, onProgress } = session;
  const waiting = { ...retry, onWait: (reason: string) => onProgress(`Waiting: ${reason}`) };
  const collect = async (): Promise<Snapshot> => {
    const snapshot = await collectCluster(kube, { settings: session.settings, onProgress });
    return { ...snapshot, resources: await withRelaxedBudgets(kube, snapshot.resources) };
  };
  const [listed, record] = await retrying(() => Promise.all([collect(), readRecord(kube)]), waiting);
  const cluster = await retrying(
    () => withAddons(listed, { ...request, record, settings: session.settings }, kube),
    waiting,
  );
  if (!hosts) return { snapshot: cluster, record, settings: session.settings };

  const path = findUpgradePath(cluster, { ...request, record });
  const { settings } = withRecordedSettings(session.settings, path, record);
  const { nodeVersions, chosen, hops, between, api } = path;
  const nodes = nodeVersions.filter(
    (each) => nodeVersions.length <= SMALL_CLUSTER || each.controlPlane || each.leftAt || chosen.has(each.name),
  );
  // The present minor comes last: only the backup needs it, and a failed lookup ends the others.
  const minors = unique([...hops, ...between, api.oldest].map(minorOf));
  const withHosts = await collectHosts(hosts, cluster, { nodes, minors, settings, onProgress });
  // Only the hosts can say which patch releases exist, and only then can their images be looked up.
  const versions = findUpgradePath(withHosts, { ...request, record }).hops.filter((hop) => hop !== minorOf(hop));
  return { snapshot: await collectImages(hosts, withHosts, { nodes, versions, settings }), record, settings };
}

/** Reads the cluster and its hosts, and changes neither. `retry` says how long the API may be down. */
export function survey(session: Session, request: Request, retry: RetryOptions = { seconds: 0 }): Promise<Survey> {
  return unlessAborted(read(session, request, retry), retry.signal);
}
