import { keyOf, nameOf } from '../../cluster/objects.ts';
import { matchesSelector } from '../../cluster/selectors.ts';
import { type Kind, customKind, type Objects } from '../../kube/objects.ts';
import type { LiveObject } from '../../model/objects/live.ts';
import type { Metadata } from '../../model/objects/meta.ts';
import type { NetworkState } from '../state.ts';

/** The policies that the probes' own NetworkPolicy cannot override. */
export interface Policies {
  /** Calico's GlobalNetworkPolicies that come first, and can deny. Their selectors are not evaluated. */
  earlier: string[];
  /** The NetworkPolicies that limit who may reach CoreDNS. */
  beforeDns: string[];
}

interface GlobalPolicy {
  metadata: Metadata;
  spec?: { tier?: string; order?: number; ingress?: { action?: string }[]; egress?: { action?: string }[] };
}

const GLOBAL_POLICIES = customKind('crd.projectcalico.org/v1', 'globalnetworkpolicies');

/** Where Calico puts every Kubernetes NetworkPolicy, in its default tier. */
export const KUBERNETES_POLICY_ORDER = 1000;

function canDenyFirst({ spec: { tier = 'default', order = Infinity, ingress, egress } = {} }: GlobalPolicy): boolean {
  // Another tier drops, at its end, whatever its policies select and neither allow nor pass.
  if (tier !== 'default') return true;
  const rules = [...(ingress ?? []), ...(egress ?? [])];
  return order <= KUBERNETES_POLICY_ORDER && rules.some(({ action }) => action === 'Deny');
}

/** Whatever can be read: the gate has failed already, and a cluster without Calico has no such kind. */
export async function readPolicies(reader: Objects, { dns }: NetworkState): Promise<Policies> {
  const [global, system] = await Promise.all([
    reader.list<Kind, GlobalPolicy>(GLOBAL_POLICIES).catch(() => []),
    reader.list('networkPolicies', { namespace: 'kube-system' }).catch(() => []),
  ]);
  const guardsDns = ({ spec }: LiveObject<'networkPolicies'>): boolean =>
    !!spec?.policyTypes?.includes('Ingress') &&
    dns.pods.some(({ metadata }) => matchesSelector(spec.podSelector, metadata.labels));
  return { earlier: global.filter(canDenyFirst).map(nameOf), beforeDns: system.filter(guardsDns).map(keyOf) };
}
