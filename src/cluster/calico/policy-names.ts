/**
 * Calico before 3.32 stores a policy of the default tier as `default.NAME`, and gets, updates and deletes it only by that
 * name. Once every calico-node is new, the kube-controllers of 3.32 stores it as `NAME` instead.
 * Source: kube-controllers/pkg/controllers/networkpolicy/policy_name_migrator.go in Calico 3.32.1.
 */
import type { NewObject } from '../../model/remedy.ts';
import { fieldAt } from '../changes.ts';

export const RENAMES_POLICIES = '3.32';
export const POLICY_PLURALS = ['', 'global', 'staged', 'stagedglobal'].map((prefix) => `${prefix}networkpolicies`);

/** The name that an older Calico needs. A policy that was written straight to the CRD has no such annotation, and keeps its name. */
export function nameBeforeRenaming(policy: NewObject): string | undefined {
  const { name } = policy.metadata;
  const isCalicos = fieldAt(policy, ['metadata', 'annotations', 'projectcalico.org/metadata']) !== undefined;
  const isInDefaultTier = (fieldAt(policy, ['spec', 'tier']) || 'default') === 'default';
  return isCalicos && isInDefaultTier && !name.includes('.') ? `default.${name}` : undefined;
}
