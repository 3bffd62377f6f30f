import { allowedKubeletLag } from '../../preflight/versions/coverage.ts';
import { listResource } from '../collect/resources.ts';
import { readVersions, requireKubeadm } from '../collect/versions.ts';
import { isExtraPod } from '../forecast/owners.ts';
import { unlessForbidden } from '../kube/objects.ts';
import { SURGE_MARK } from '../model/marks.ts';
import type { HostAddress } from '../host/host.ts';
import {
  componentVersion,
  isControlPlane,
  isCordonedByUs,
  isReady,
  keyOf,
  kubeletVersion,
} from '../cluster/objects.ts';
import { messageOf } from '../base/errors.ts';
import type { Node } from '../model/objects/node.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { type ApiVersions, apiVersions, nodeVersionsOf } from '../cluster/node-versions.ts';
import type { NodeStatus, Status } from '../model/status.ts';
import { imageVersion, minorNumber } from '../cluster/versions.ts';
import { listOf } from '../base/words.ts';
import { unfinishedTarget } from '../plan/target.ts';
import { readBackups, stateOf } from '../state/backups.ts';
import { readFixes } from '../state/fixes.ts';
import { holderOf, readLease } from '../state/lease.ts';
import { readRecord } from '../state/record.ts';
import type { Session } from './session.ts';

function nodeStatuses(snapshot: Snapshot): NodeStatus[] {
  const proxies = (snapshot.resources.pods ?? []).filter((pod) => pod.metadata.labels?.['k8s-app'] === 'kube-proxy');
  const proxyImages = new Map(proxies.map((pod) => [pod.spec?.nodeName, pod.spec?.containers?.[0]?.image]));
  const linux = nodeVersionsOf(snapshot).map(({ node }) => node);
  return [...new Set([...linux, ...(snapshot.resources.nodes ?? [])])].map((node: Node) => {
    const { name } = node.metadata;
    const cordonedBy = isCordonedByUs(node) ? 'upgrade' : 'user';
    return {
      name,
      role: isControlPlane(node) ? 'control-plane' : 'worker',
      ready: isReady(node),
      cordonedBy: node.spec?.unschedulable ? cordonedBy : undefined,
      kubelet: kubeletVersion(node),
      kubeProxy: imageVersion(proxyImages.get(name)),
      ...(isControlPlane(node) && {
        apiServer: componentVersion(snapshot, name, 'kube-apiserver'),
        controllerManager: componentVersion(snapshot, name, 'kube-controller-manager'),
        scheduler: componentVersion(snapshot, name, 'kube-scheduler'),
        etcd: componentVersion(snapshot, name, 'etcd'),
      }),
    };
  });
}

/** Breaches of https://kubernetes.io/releases/version-skew-policy/. */
export function skewBreaches(nodes: readonly NodeStatus[], { oldest, newest }: ApiVersions): string[] {
  const [low, high] = [minorNumber(oldest), minorNumber(newest)];
  const lag = allowedKubeletLag(high);
  const parts = [
    ['kubelet', 'The kubelet', lag],
    ['kubeProxy', 'kube-proxy', lag],
    ['controllerManager', 'The controller manager', 1],
    ['scheduler', 'The scheduler', 1],
    ['apiServer', 'The API server', 1],
  ] as const;
  return parts.flatMap(([part, label, mayLag]) => {
    const breach = (what: string, isWrong: (minor: number, node: NodeStatus) => boolean): string[] => {
      const wrong = nodes.filter((node) => node[part] && isWrong(minorNumber(node[part]), node));
      return wrong.length > 0 ? [`${label} on ${listOf(wrong.map(({ name }) => name))} is ${what}.`] : [];
    };
    // kubeadm points the controller manager and the scheduler at their own node's API server.
    const limit = ({ apiServer }: NodeStatus): number => (mayLag === 1 && apiServer ? minorNumber(apiServer) : low);
    return [
      ...breach(`newer than the API server at ${oldest}`, (minor, node) => minor > limit(node)),
      ...breach(`too far behind the API server at ${newest}`, (minor) => high - minor > mayLag),
    ];
  });
}

async function backupsOn(
  { hosts }: Session,
  planes: readonly HostAddress[],
): Promise<Pick<Status, 'backups' | 'notes'>> {
  const notes: string[] = [];
  if (!hosts) return { backups: [], notes: ['Backups were not listed, because of --no-ssh.'] };
  const lists = await Promise.all(
    planes.map(async (plane) => {
      const stored = await readBackups(hosts.get(plane)).catch((error: unknown) => {
        notes.push(`Backups on ${plane.name} were not listed. ${messageOf(error)}`);
        return [];
      });
      return stored.flatMap((backup) => {
        const { manifest, path, takenAt, kilobytes } = backup;
        return manifest
          ? [
              {
                node: plane.name,
                path,
                from: manifest.from,
                to: manifest.to,
                takenAt,
                kilobytes,
                state: stateOf(backup),
              },
            ]
          : [];
      });
    }),
  );
  return { backups: lists.flat(), notes };
}

/** `reachedApi` is false when only the `--host` control plane's backups could be read. */
export async function readStatus(session: Session): Promise<{ status: Status; reachedApi: boolean }> {
  const { kube, fallbackHost } = session;
  try {
    await requireKubeadm(kube);
  } catch (error) {
    if (!fallbackHost) throw error;
    const { backups, notes } = await backupsOn(session, [{ name: fallbackHost, address: fallbackHost }]);
    return { status: { formatVersion: 1, nodes: [], backups, notes: [messageOf(error), ...notes] }, reachedApi: false };
  }
  const [snapshot, run, lease] = await Promise.all([readVersions(kube), readRecord(kube), readLease(kube)]);
  const fixes = (await unlessForbidden(readFixes(kube)))?.map((fix) => ({ ...fix, changes: undefined }));
  const nodeVersions = nodeVersionsOf(snapshot);
  const api = apiVersions(snapshot, nodeVersions);
  const unfinished = api && unfinishedTarget(nodeVersions, api, run);
  const nodes = nodeStatuses(snapshot);
  const skew = api ? skewBreaches(nodes, api) : [];
  const status: Status = {
    formatVersion: 1,
    nodes,
    unfinished,
    skew: skew.length > 0 ? skew : undefined,
    run: run?.to === unfinished ? run : undefined,
    fixes: fixes?.length ? fixes : undefined,
    lock: lease && holderOf(lease),
    ...(await backupsOn(
      session,
      nodeVersions.filter((each) => each.controlPlane),
    )),
  };
  const extras = (await unlessForbidden(listResource(kube, 'pods', { labelSelector: SURGE_MARK })))?.filter(isExtraPod);
  if (extras?.length)
    status.notes.push(
      `Extra pods of --surge, which \`upgrade apply\` removes when it ends: ${listOf(extras.map(keyOf))}.`,
    );
  return { status, reachedApi: true };
}
