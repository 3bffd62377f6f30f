import { count } from '../../../src/base/words.ts';
import { findCni, type Cni } from '../../../src/cluster/cni/agent.ts';
import { refOf } from '../../../src/cluster/objects.ts';
import type { ClusterRange } from '../../../src/cluster/ranges/cluster-range.ts';
import type { Layout } from '../../../src/cluster/ranges/layout.ts';
import { livesIn, rangeOf } from '../../../src/cluster/ranges/pool-move.ts';
import { proxyConfig } from '../../../src/cluster/ranges/range-settings.ts';
import { MOVE_NAME, type PoolMove } from '../../../src/model/pool-move.ts';
import type { Remedy } from '../../../src/model/remedy.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { nodesOutOfReach, poolManager, settingsTooNarrow, unreadInputs, whyNotThisPool } from './install-obstacles.ts';
import { newRange } from './new-range.ts';
import { podObstacles } from './pod-obstacles.ts';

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
    impact: "Calico's pools and Kubernetes' settings are in between the two ranges.",
    fix: '',
    remedy: resumeRemedy(context, move),
  };
}
