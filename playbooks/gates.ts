import { CLUSTER_GATES, type GateId } from '../src/model/gate.ts';
import { gatesCommand } from './gate-commands.ts';
import type { Hop, Task } from './hop.ts';

type Setting = Pick<Hop, 'snapshot' | 'settings'>;

function gates(
  { snapshot, settings }: Setting,
  ids: readonly GateId[],
  first?: boolean,
): Pick<Task, 'command' | 'action'> {
  return { command: gatesCommand(snapshot, [...ids], settings), action: { type: 'gates', gates: [...ids], first } };
}

export function firstGates(hop: Setting): Task {
  return {
    name: 'first-gates',
    title: 'Gates, before anything changes',
    why: 'What is broken already must be mended first, and must not be blamed on the upgrade later.',
    ...gates(hop, CLUSTER_GATES, true),
  };
}

export function controlPlaneGate(hop: Setting, node: string): Task {
  return {
    name: 'quorum-gate',
    node,
    title: `Control-plane gate, before kubeadm restarts ${node}`,
    why: 'Only while every other API server and etcd member is healthy can the cluster spare this one.',
    ...gates(hop, ['control-plane']),
  };
}

export function gatesBeforeDrain(hop: Setting, node: string): Task {
  return {
    name: 'gates',
    node,
    title: `Gates, before draining ${node}`,
    why: 'Evicted pods start again elsewhere, which only works while DNS and the pod network do.',
    ...gates(hop, CLUSTER_GATES),
  };
}

export function lastGates(hop: Setting): Task {
  return {
    name: 'last-gates',
    title: 'Gates, at the end',
    why: 'The work is done only when real traffic flows on every node.',
    ...gates(hop, CLUSTER_GATES),
  };
}
