import type { FakeCalico } from './fake-calico.ts';

const [LABEL, PACKED] = ['app.kubernetes.io/managed-by', 'projectcalico.org/metadata'];

export const OWNED = { annotations: { [PACKED]: JSON.stringify({ labels: { [LABEL]: 'tigera-operator' } }) } };

export const isOwned = ({ metadata: { labels, annotations } }): boolean =>
  (annotations?.[PACKED] ? JSON.parse(annotations[PACKED]).labels : labels)?.[LABEL] === 'tigera-operator';

/** As in Calico 3.28 to 3.30: `disabled` is not compared, and a pool without encapsulation equals no entry. */
const equals = ({ metadata, spec }, entry): boolean =>
  [metadata.name, spec.cidr, spec.nodeSelector].join() === [entry.name, entry.cidr, entry.nodeSelector].join() &&
  spec.ipipMode === 'Always';

/** A stand-in for one round of the operator's pool controller, with Calico's API server up. Returns what it undid. */
export function reconcilePools({ objects }: FakeCalico): string[] {
  const entries = objects.installations[0].spec.calicoNetwork.ipPools;
  const ours = objects.ippools.filter((pool) => isOwned(pool) || entries.some((entry) => equals(pool, entry)));
  const undone: string[] = [];
  for (const { name, cidr, nodeSelector } of entries) {
    const pool = objects.ippools.find(({ spec }) => spec.cidr === cidr);
    if (!pool) undone.push(`tried to create ${name}`);
    if (!ours.includes(pool)) continue;
    if (pool.spec.disabled) undone.push(`opened ${name}`);
    Object.assign(pool.metadata, structuredClone(OWNED));
    pool.spec.nodeSelector = nodeSelector;
    delete pool.spec.disabled;
  }
  const unwanted = ours.filter(({ spec }) => !entries.some(({ cidr }) => cidr === spec.cidr));
  objects.ippools = objects.ippools.filter((pool) => !unwanted.includes(pool));
  return [...undone, ...unwanted.map(({ metadata }) => `deleted ${metadata.name}`)];
}
