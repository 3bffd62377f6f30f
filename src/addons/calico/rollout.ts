/**
 * Calico before 3.32 stores a policy of the default tier as `default.NAME`, and gets, updates and deletes it only by that
 * name. The kube-controllers of 3.32 stores it as `NAME` as soon as calico-node is rolled out, at whatever version.
 * Source: kube-controllers/pkg/controllers/networkpolicy/policy_name_migrator.go in Calico 3.32.1.
 */
import { fieldAt } from '../../cluster/changes.ts';
import { agentVersion, findCni } from '../../cluster/cni/agent.ts';
import { usesEtcdDatastore } from '../../cluster/cni/settings.ts';
import { nameOf } from '../../cluster/objects.ts';
import { isRolledOut } from '../../cluster/pod-state.ts';
import { imageVersion, parseVersion } from '../../cluster/versions.ts';
import type { Resources } from '../../model/objects/catalog.ts';
import type { NewObject } from '../../model/remedy.ts';
import type { RolloutRules } from '../contract.ts';
import { crosses, RENAMES_POLICIES } from './releases.ts';

const CONTROLLERS = 'calico-kube-controllers';
const POLICY_KINDS = ['', 'global', 'staged', 'stagedglobal'].map((prefix) => ({
  apiVersion: 'crd.projectcalico.org/v1',
  plural: `${prefix}networkpolicies`,
}));

/** A policy that was written straight to the CRD does not have this annotation, and was never renamed. */
function oldNameOf(policy: NewObject): string | undefined {
  const { name } = policy.metadata;
  const isCalicos = fieldAt(policy, ['metadata', 'annotations', 'projectcalico.org/metadata']) !== undefined;
  const isInDefaultTier = (fieldAt(policy, ['spec', 'tier']) || 'default') === 'default';
  return isCalicos && isInDefaultTier && !name.includes('.') ? `default.${name}` : undefined;
}

function operatorProgress(version: string | undefined, live: Resources): string | undefined {
  const isOther = (found: string | undefined): boolean => found !== undefined && found !== version;
  const cni = findCni(live.daemonSets ?? []);
  if (!cni || isOther(agentVersion(cni))) return `the operator has not begun to roll Calico ${version} out`;
  const { updatedNumberScheduled = 0, desiredNumberScheduled = 0 } = cni.agent.status ?? {};
  if (!isRolledOut(cni.agent))
    return `calico-node is new on ${updatedNumberScheduled} of ${desiredNumberScheduled} nodes, and not Ready on all`;
  const controllers = live.deployments?.find((each) => nameOf(each) === CONTROLLERS);
  if (isOther(imageVersion(controllers?.spec?.template?.spec?.containers?.[0]?.image)))
    return `the operator has not changed ${CONTROLLERS} to ${version} yet`;
  const reported = parseVersion(live.installations?.find((each) => nameOf(each) === 'default')?.status?.calicoVersion);
  return isOther(reported) ? `the Installation still reports Calico ${reported}` : undefined;
}

export const ROLLOUT: RolloutRules = {
  movesLast: [CONTROLLERS],
  operator: {
    reads: [
      { resource: 'daemonSets', namespace: 'calico-system' },
      { resource: 'deployments', namespace: 'calico-system' },
      { resource: 'installations' },
    ],
    progress: operatorProgress,
  },
  toPutBack(move) {
    if (!crosses(move, RENAMES_POLICIES)) return undefined;
    const cni = findCni(move.before.filter(({ kind }) => kind === 'DaemonSet'));
    return cni && usesEtcdDatastore(cni)
      ? {
          warning: `If ${CONTROLLERS} ${move.to} ran, it renamed the policies in Calico's own etcd. Restore that etcd.`,
        }
      : { kinds: POLICY_KINDS, oldNameOf };
  },
  afterwards: 'If you use calicoctl, replace it too.',
};
