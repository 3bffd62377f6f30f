import ipaddr from 'ipaddr.js';
import { groupBy } from '../../../src/base/collections.ts';
import { count, listOf } from '../../../src/base/words.ts';
import { type Cni, findCni } from '../../../src/cluster/cni/agent.ts';
import { clusterConfiguration, extraArgs } from '../../../src/cluster/kubeadm/config.ts';
import { refOf } from '../../../src/cluster/objects.ts';
import { addressOf, type Cidr } from '../../../src/cluster/ranges/cidr.ts';
import { type ClusterRange, podSubnets } from '../../../src/cluster/ranges/cluster-range.ts';
import { collisions, freeRanges, type Layout } from '../../../src/cluster/ranges/layout.ts';
import { blockSizeOf, livesIn, rangeOf } from '../../../src/cluster/ranges/pool-move.ts';
import { proxyConfig } from '../../../src/cluster/ranges/range-settings.ts';
import type { IpPool } from '../../../src/model/objects/network.ts';
import { MOVE_NAME, type PoolMove } from '../../../src/model/pool-move.ts';
import type { Remedy } from '../../../src/model/remedy.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { nodesOutOfReach, poolManager, settingsTooNarrow, unreadInputs, whyNotThisPool } from './install-obstacles.ts';
import { podObstacles } from './pod-obstacles.ts';

/** Besides its pods, a node needs an address for its tunnel, one for a probe, and some while pods are replaced. */
const EXTRA_ADDRESSES = 4;
const UNUSABLE = ['unspecified', 'broadcast', 'multicast', 'linkLocal', 'loopback'];
/** kubeadm refuses a podSubnet that is narrower than a Node's podCIDR, or has more than 2^16 of them. */
const MOST_NODE_BITS = 16;

function blocksNeeded({ resources: { nodes = [], pods = [] } }: Snapshot, from: Cidr, blockSize: number): number {
  const podsOn = groupBy(
    pods.filter((pod) => livesIn(from, pod)),
    ({ spec }) => spec?.nodeName,
  );
  const addresses = nodes.map(({ metadata }) => (podsOn.get(metadata.name)?.length ?? 0) + EXTRA_ADDRESSES);
  return addresses.reduce((sum, each) => sum + Math.ceil(each / 2 ** (32 - blockSize)), 0);
}

function whyKubeadmRefuses(snapshot: Snapshot, { prefix }: Cidr): string | undefined {
  if (podSubnets(snapshot).length === 0) return undefined;
  const flags = extraArgs(clusterConfiguration(snapshot)?.controllerManager);
  const mask = Number(flags.find(({ name }) => /^node-cidr-mask-size(-ipv4)?$/.test(name))?.value ?? 24);
  if (prefix > mask) return `is too small: kubeadm accepts no podSubnet narrower than /${mask}`;
  const widest = mask - MOST_NODE_BITS;
  return prefix < widest ? `is too large: kubeadm accepts no podSubnet wider than /${widest}` : undefined;
}

function whyUnfit(snapshot: Snapshot, layout: Layout, old: ClusterRange, pool: IpPool, to: Cidr): string | undefined {
  if (to.bits !== old.cidr.bits) return 'is not IPv4, as the pool is';
  const taken = collisions(layout, old, to);
  if (taken.length > 0) return `collides with ${listOf(taken, 3)}`;
  if (UNUSABLE.includes(ipaddr.parse(addressOf(to.text)).range())) return 'is reserved, and cannot be routed';
  const blockSize = blockSizeOf(pool);
  const [has, needs] = [Math.floor(2 ** (blockSize - to.prefix)), blocksNeeded(snapshot, old.cidr, blockSize)];
  if (has < needs) return `is too small: it has ${count(has, 'block')} of /${blockSize}, and the nodes need ${needs}`;
  return whyKubeadmRefuses(snapshot, to);
}

/** Where the site's routers know the pods' addresses, only the user can say which others they know too. */
function whyUserChooses({ resources }: Snapshot, { spec }: IpPool): string | undefined {
  if (!spec?.natOutgoing) return 'The pool does not masquerade, so your network must route the new range';
  const hasRouters = resources.bgpPeers?.some((peer) => peer.spec?.peerIP);
  return hasRouters ? 'Calico peers with routers, which must accept the new range' : undefined;
}

/** The user's range or a free one, or else why there is none. */
function newRange(
  { snapshot, settings }: CheckContext,
  layout: Layout,
  old: ClusterRange,
  pool: IpPool,
): Cidr | string {
  const fault = (choice: Cidr): string | undefined => whyUnfit(snapshot, layout, old, pool, choice);
  const free = freeRanges(layout, old).find((choice) => !fault(choice));
  const hint = free ? `${free.text} is free in the cluster.` : '';
  if (settings.podRange) {
    const given = rangeOf(settings.podRange);
    const why = fault(given);
    return why ? `The range ${given.text} ${why}. ${hint}`.trim() : given;
  }
  const reason = whyUserChooses(snapshot, pool);
  if (reason) return `${reason}: name one with --pod-range. ${hint}`.trim();
  return free ?? 'None of the usual ranges is free and large enough: name one with --pod-range.';
}

const MOST_OBSTACLES = 8;

export function refused(...obstacles: string[]): Remedy {
  const rest = obstacles.length - MOST_OBSTACLES;
  const shown = [...obstacles.slice(0, MOST_OBSTACLES), ...(rest > 0 ? [`And ${rest} more.`] : [])];
  return { title: 'Move the range', changes: [], obstacles: shown };
}

const podsLeft = ({ snapshot }: CheckContext, { from }: PoolMove): number => {
  const range = rangeOf(from);
  return (snapshot.resources.pods ?? []).filter((pod) => livesIn(range, pod)).length;
};

function remedyFor(context: CheckContext, cni: Cni, move: PoolMove, hasBegun: boolean): Remedy {
  const { snapshot } = context;
  const obstacles = [
    unreadInputs(snapshot),
    settingsTooNarrow(snapshot, move),
    ...nodesOutOfReach(snapshot, cni, move, hasBegun),
    ...podObstacles(context, rangeOf(move.from)),
  ].filter((reason) => typeof reason === 'string');
  if (obstacles.length > 0) return refused(...obstacles);
  return {
    title: `${hasBegun ? 'Finish moving' : 'Move'} the pods to ${move.to}`,
    changes: [],
    move,
    price: `That replaces ${count(podsLeft(context, move), 'pod')}, and has no undo.`,
  };
}

/** The move of a Calico pool to a free range, or why `upgrade fix` leaves this range alone. */
export function moveRemedy(context: CheckContext, layout: Layout, range: ClusterRange): Remedy {
  const { snapshot } = context;
  const cni = findCni(snapshot.resources.daemonSets ?? []);
  const pool = snapshot.resources.ipPools?.find((each) => refOf('IPPool', each) === range.object);
  if (!pool || cni?.name !== 'calico')
    return refused("It moves only an IPPool of a Calico that runs the pods' network.");
  const reason = whyNotThisPool(snapshot, cni, pool, range.cidr);
  if (reason) return refused(reason);
  const to = newRange(context, layout, range, pool);
  if (typeof to === 'string') return refused(to, ...podObstacles(context, range.cidr));

  const { clusterCIDR, detectLocalMode, detectLocal } = proxyConfig(snapshot) ?? {};
  const proxy = {
    clusterCIDR: clusterCIDR ?? undefined,
    detectLocalMode: detectLocalMode ?? undefined,
    interfaceNamePrefix: detectLocal?.interfaceNamePrefix ?? undefined,
  };
  const move: PoolMove = { formatVersion: 1, pool: pool.metadata.name, from: range.cidr.text, to: to.text, proxy };
  return { ...remedyFor(context, cni, move, false), managedBy: poolManager(snapshot, pool) };
}

function resumeRemedy(context: CheckContext, move: PoolMove): Remedy {
  const { snapshot, settings } = context;
  const cni = findCni(snapshot.resources.daemonSets ?? []);
  if (settings.podRange && settings.podRange !== move.to)
    return refused(`The move has begun with ${move.to}, so leave out the range ${settings.podRange}.`);
  return cni?.name === 'calico' ? remedyFor(context, cni, move, true) : refused('calico-node was not found.');
}

export function unfinishedMove(context: CheckContext, move: PoolMove): Draft {
  return {
    severity: 'blocker',
    message: `The move of the pods from ${move.from} to ${move.to} is unfinished`,
    objects: [`IPPool/${move.pool}`, `ConfigMap/kube-system/${MOVE_NAME}`],
    evidence: [`${count(podsLeft(context, move), 'pod')} left in ${move.from}`],
    impact: "Calico's pools and Kubernetes' settings are partly changed.",
    fix: '',
    remedy: resumeRemedy(context, move),
  };
}
