import { sh } from '../src/base/shell.ts';
import { editConfigMap } from '../src/cluster/changes.ts';
import { agentContainer, type Cni } from '../src/cluster/cni/agent.ts';
import { agentEnv, calicoInstallation } from '../src/cluster/cni/settings.ts';
import { addonWorkload, argEdit, clusterConfiguration, extraArgs } from '../src/cluster/kubeadm/config.ts';
import { nameOf } from '../src/cluster/objects.ts';
import { contains, overlaps, parseCidrs } from '../src/cluster/ranges/cidr.ts';
import { nodePodCidrs } from '../src/cluster/ranges/pods.ts';
import { newPoolName, rangeOf } from '../src/cluster/ranges/pool-move.ts';
import { afterMove, MANAGER_MANIFEST, managerRanges, proxyConfig } from '../src/cluster/ranges/range-settings.ts';
import type { Workload } from '../src/model/objects/workloads.ts';
import { OPERATOR_LABEL, type PoolMove } from '../src/model/pool-move.ts';
import type { EditChange, FieldEdit, ObjectRef } from '../src/model/remedy.ts';
import { changeTask, gateAfter, type Setting } from './changes.ts';
import { onNode, type Task, typed } from './step.ts';

// The steps that update each setting of the pod range when a pool moves. A setting that is already right gets no step.

export interface Moving extends Setting {
  move: PoolMove;
}

export const MOVE_ID = 'cidr-overlap';
const POOL_VARIABLE = 'CALICO_IPV4POOL_CIDR';

function edit(name: string, title: string, why: string, changes: EditChange[]): Task[] {
  return changes
    .map((change) => ({ ...change, fields: change.fields.filter(({ from, to }) => from !== to) }))
    .filter(({ fields }) => fields.length > 0)
    .map((change) => ({ ...changeTask(MOVE_ID, change), name, title, why }));
}

function rollOut(name: string, daemonSet: Workload, restart: boolean): Task {
  const { namespace = 'kube-system', name: own } = daemonSet.metadata;
  const rollout = (verb: string): string => sh`kubectl -n ${namespace} rollout ${verb} ${`daemonset/${own}`}`;
  return {
    name,
    title: restart ? `Restart ${own}` : `Wait for ${own} to roll out`,
    why: 'It reads its settings when it starts, and traffic keeps flowing during the restart.',
    ...typed(...(restart ? [rollout('restart')] : []), rollout('status')),
    action: { type: 'roll-out', namespace, name: own, restart },
  };
}

/** A Node's podCIDR cannot change, and a controller manager that allocates them exits on one outside its range. */
function excludesNodes({ snapshot }: Moving, setting: string): boolean {
  const ranges = parseCidrs(setting);
  const blocks = (snapshot.resources.nodes ?? []).flatMap(nodePodCidrs);
  return blocks.some((block) => !ranges.some((range) => contains(range, block)));
}

export function tellKubeadm(moving: Moving): Task[] {
  const { snapshot, move } = moving;
  const config = clusterConfiguration(snapshot) ?? {};
  const flag = (name: string, value: string): FieldEdit => argEdit(config, ['controllerManager'], name, value);
  const given = extraArgs(config.controllerManager).find(({ name }) => name === 'cluster-cidr')?.value;
  const [podSubnet, clusterCidr] = [config.networking?.podSubnet, given].map(
    (setting) => setting && afterMove(snapshot, move, setting),
  );
  const managerGets = clusterCidr ?? podSubnet;
  const fields = [
    ...(podSubnet ? [{ path: ['networking', 'podSubnet'], to: podSubnet }] : []),
    ...(clusterCidr ? [flag('cluster-cidr', clusterCidr)] : []),
    ...(managerGets && excludesNodes(moving, managerGets) ? [flag('allocate-node-cidrs', 'false')] : []),
  ];
  const why =
    'Each upgrade writes the controller manager from this. It would exit on a Node whose podCIDR is outside its ' +
    'range, so it stops allocating them; Calico does not use them.';
  return edit(
    'kubeadm-config',
    'Set the new range in kubeadm-config',
    why,
    editConfigMap(snapshot, 'kubeadm-config', fields),
  );
}

export function tellControllerManagers(moving: Moving): Task[] {
  return managerRanges(moving.snapshot).flatMap(([node, now]) => {
    // Both families are written again, so that nothing but addresses enters the sed program.
    const ranges = parseCidrs(afterMove(moving.snapshot, moving.move, now)).map(({ text }) => text);
    if (!ranges.includes(moving.move.to) || parseCidrs(now).some(({ text }) => text === moving.move.to)) return [];
    const FILE = `/etc/kubernetes/manifests/${MANAGER_MANIFEST}`;
    const EXPRESSION = [
      `s#(--cluster-cidr=)[0-9A-Fa-f.:/,]+#\\1${ranges.join()}#`,
      ...(excludesNodes(moving, ranges.join()) ? ['s#(--allocate-node-cidrs)(=[0-9A-Za-z]+)?#\\1=false#'] : []),
    ].join('; ');
    const PROCESS = `^[^ ]*kube-controller-manager .*--cluster-cidr=${ranges.join()}`;
    const restart = onNode(node, {
      name: 'controller-manager',
      title: `Restart the controller manager on ${node} with the new range`,
      why: 'It then runs as the next upgrade will write it, so a fault shows now.',
      script: { name: 'fix/edit-manifest', values: { FILE, EXPRESSION, PROCESS } },
      guide: [sh`sed -Ei ${EXPRESSION} ${FILE}`],
      detached: true,
    });
    return [restart, ...gateAfter(moving, node, 'node-gate')];
  });
}

/** kube-proxy masquerades what comes to a Service from outside its range, and a NetworkPolicy then sees a node's address. */
function proxySettings({ snapshot, move }: Moving): { during: FieldEdit[]; after: FieldEdit[] } {
  const { clusterCIDR = '', detectLocalMode, interfaceNamePrefix } = move.proxy;
  const range = { path: ['clusterCIDR'], to: afterMove(snapshot, move, clusterCIDR) };
  if (!clusterCIDR || range.to === clusterCIDR) return { during: [], after: [] };
  const detectsByRange = !detectLocalMode || detectLocalMode === 'ClusterCIDR';
  const knowsOldPods = parseCidrs(clusterCIDR).some((each) => overlaps(each, rangeOf(move.from)));
  if (!detectsByRange || !knowsOldPods) return { during: [range], after: [] };
  if (!proxyConfig(snapshot)?.detectLocal) return { during: [{ ...range, to: '' }], after: [{ ...range, from: '' }] };
  const after = [
    { path: ['detectLocalMode'], from: 'InterfaceNamePrefix', to: detectLocalMode },
    { path: ['detectLocal', 'interfaceNamePrefix'], from: 'cali', to: interfaceNamePrefix ?? '' },
  ];
  return { during: [range, ...after.map(({ path, from }) => ({ path, to: from }))], after };
}

export function tellKubeProxy(moving: Moving, when: 'during' | 'after'): Task[] {
  const fields = proxySettings(moving)[when];
  if (fields.length === 0) return [];
  const [name, title] =
    when === 'during'
      ? ['proxy-both-ranges', 'Make kube-proxy treat the pods of both ranges as local']
      : ['proxy-new-range', 'Make kube-proxy detect local pods by the new range'];
  const why = "It masquerades other senders' traffic to Services, which a NetworkPolicy may then drop.";
  const daemonSet = addonWorkload(moving.snapshot, 'kube-proxy');
  // The last edit starts from what the first one leaves, which the snapshot may not show yet.
  const changes = editConfigMap(moving.snapshot, 'kube-proxy', fields).map((change) =>
    when === 'after' ? { ...change, fields } : change,
  );
  return [
    ...edit(name, title, why, changes),
    // Also without an edit, which an earlier run may have made just before it was killed.
    ...(daemonSet ? [rollOut(`${name}-restart`, daemonSet, true)] : []),
  ];
}

function installationEdits({ snapshot, move }: Moving): EditChange[] {
  const entries = calicoInstallation(snapshot)?.spec?.calicoNetwork?.ipPools ?? [];
  const isOld = ({ cidr }: { cidr: string }): boolean => parseCidrs(cidr).some(({ text }) => text === move.from);
  if (!entries.some(isOld)) return [];
  // Only an operator that manages pools has names in its entries.
  const name = newPoolName(rangeOf(move.to));
  const to = entries.map((each) => (isOld(each) ? { ...each, cidr: move.to, ...(each.name && { name }) } : each));
  const fields = [{ path: ['spec', 'calicoNetwork', 'ipPools'], from: entries, to }];
  return [{ type: 'edit', resource: 'installations', name: 'default', fields }];
}

function variableEdits({ snapshot, move }: Moving, cni: Cni): EditChange[] {
  const from = agentEnv(snapshot, cni, POOL_VARIABLE);
  const container = agentContainer(cni);
  if (!container || !parseCidrs(from).some((range) => overlaps(range, rangeOf(move.from)))) return [];
  const { namespace } = cni.agent.metadata;
  const source = container.env?.findLast(({ name }) => name === POOL_VARIABLE)?.valueFrom?.configMapKeyRef;
  const ref: ObjectRef = source?.name
    ? { resource: 'configMaps', namespace, name: source.name }
    : { resource: 'daemonSets', namespace, name: nameOf(cni.agent) };
  const path = source?.name
    ? ['data', source.key]
    : ['spec', 'template', 'spec', 'containers', { name: container.name }, 'env', { name: POOL_VARIABLE }, 'value'];
  return [{ type: 'edit', ...ref, fields: [{ path, from, to: move.to }] }];
}

/** The operator takes over a pool that equals its entry, but never sees one without encapsulation as equal. */
function ownerLabelEdits({ snapshot, move }: Moving): EditChange[] {
  const name = newPoolName(rangeOf(move.to));
  const pools = snapshot.resources.ipPools ?? [];
  const created = pools.find((pool) => nameOf(pool) === name);
  const spec = (created ?? pools.find((pool) => nameOf(pool) === move.pool))?.spec;
  const entry = calicoInstallation(snapshot)?.spec?.calicoNetwork?.ipPools?.find(({ cidr }) =>
    [move.from, move.to].includes(cidr),
  );
  // The operator rewrites a pool that it owns, so one that differs from its entry is not handed over.
  const isEqual =
    entry?.encapsulation === 'None' &&
    [spec?.ipipMode, spec?.vxlanMode].every((mode) => !mode || mode === 'Never') &&
    (entry.natOutgoing === 'Enabled') === Boolean(spec?.natOutgoing) &&
    entry.nodeSelector === spec?.nodeSelector;
  if (!entry?.name || !isEqual) return [];
  const { key, value } = OPERATOR_LABEL;
  const fields = [{ path: ['metadata', 'labels', key], from: created?.metadata.labels?.[key], to: value }];
  return [{ type: 'edit', resource: 'ipPools', name, fields }];
}

/** The label comes second: the operator deletes a pool of its own that the Installation does not name. */
export const tellOperator = (moving: Moving): Task[] => [
  ...edit(
    'installation',
    "Name the new pool in the operator's Installation",
    'The operator would otherwise create the old pool again.',
    installationEdits(moving),
  ),
  ...edit(
    'pool-owner',
    'Hand the new pool over to the operator',
    'It does not take over a pool without encapsulation by itself.',
    ownerLabelEdits(moving),
  ),
];

export function tellCalico(moving: Moving, cni: Cni): Task[] {
  const why = 'Calico would otherwise create the old pool again, if it ever finds no pool.';
  const edits = calicoInstallation(moving.snapshot)
    ? []
    : edit('pool-variable', `Set ${POOL_VARIABLE} to the new range`, why, variableEdits(moving, cni));
  return [...edits, rollOut('calico-rollout', cni.agent, false)];
}
