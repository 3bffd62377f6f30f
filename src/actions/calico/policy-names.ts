import { isDeepStrictEqual } from 'node:util';
import { idOf } from '../../cluster/calico/objects.ts';
import { nameBeforeRenaming, POLICY_PLURALS, RENAMES_POLICIES } from '../../cluster/calico/policy-names.ts';
import { findCni } from '../../cluster/cni/agent.ts';
import { usesEtcdDatastore } from '../../cluster/cni/settings.ts';
import { atLeast } from '../../cluster/versions.ts';
import { customKind, objects } from '../../kube/objects.ts';
import type { SavedMove } from '../../state/calico.ts';
import type { StepContext } from '../context.ts';

/** Each copy is created before its original is deleted, so the rules stay in force. Returns what is not restored. */
export async function restorePolicyNames(
  { from = '', to, before }: SavedMove,
  context: StepContext,
): Promise<string[]> {
  if (!atLeast(to, RENAMES_POLICIES) || atLeast(from, RENAMES_POLICIES)) return [];
  const cni = findCni(before.filter(({ kind }) => kind === 'DaemonSet'));
  if (cni && usesEtcdDatastore(cni))
    return [`If calico-kube-controllers ${to} ran, it renamed the policies in Calico's own etcd. Restore that etcd.`];
  const api = objects(context);
  const problems: string[] = [];
  for (const resource of POLICY_PLURALS.map((plural) => customKind('crd.projectcalico.org/v1', plural))) {
    for (const policy of await api.list(resource)) {
      const name = nameBeforeRenaming(policy);
      if (!name) continue;
      const { namespace, labels, annotations, resourceVersion } = policy.metadata;
      await api.create({ resource, namespace }, { ...policy, metadata: { name, namespace, labels, annotations } });
      const copy = await api.get({ resource, namespace, name });
      if (isDeepStrictEqual(copy?.spec, policy.spec))
        await api.delete({ ...policy.metadata, resource }, { resourceVersion });
      else problems.push(`${idOf(policy)} also exists as ${name}, with other rules. Both are in force: delete one.`);
    }
  }
  return problems;
}
