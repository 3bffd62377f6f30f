import { groupBy, unique } from '../../src/base/collections.ts';
import { PROBE_NAMESPACE } from '../../src/model/marks.ts';
import { qualified } from '../../src/model/objects/kinds.ts';
import { sh } from '../../src/base/shell.ts';
import type { AccessReview } from '../../src/model/snapshot.ts';
import { count } from '../../src/base/words.ts';
import type { Check, Draft } from '../check.ts';

export const permissions: Check = {
  id: 'permissions',
  title: 'The kubeconfig may do all that the run needs',
  looksAt:
    "The API server's own answers to whether this kubeconfig may cordon nodes, evict pods, hold the lock, keep the " +
    "run's record, read what the gates read, and run probe pods.",
  why: 'A run that is refused half-way stops with the control plane upgraded and a node still cordoned.',
  fix:
    "Use a cluster administrator's kubeconfig, such as /etc/kubernetes/admin.conf on a control plane, or grant what " +
    'the finding lists. With --probe-namespace, no right to create namespaces is needed.',
  needs: ['access'],

  run({ snapshot }) {
    const denied = (snapshot.access ?? []).filter((review) => !review.allowed);
    const required = denied.filter((review) => !review.optional);
    if (required.length > 0) return [blocker(required)];
    return denied.length > 0 ? [warning(denied)] : [];
  },
};

function blocker(denied: AccessReview[]): Draft {
  const needsNamespace = denied.some(({ resource }) => resource === 'namespaces');
  return {
    severity: 'blocker',
    message: `The kubeconfig lacks ${count(denied.length, 'permission')} that the run needs`,
    evidence: evidenceOf(denied),
    impact: 'The run would be refused halfway through.',
    fix: [
      "Pass an administrator's kubeconfig with --kubeconfig, such as /etc/kubernetes/admin.conf on a control plane.",
      ...(needsNamespace
        ? ['To avoid needing rights on namespaces, name one that exists with --probe-namespace.']
        : []),
      'Or have an administrator grant the rest to your user, here written USER:',
      ...grantCommands(denied),
    ].join('\n'),
  };
}

function warning(denied: AccessReview[]): Draft {
  return {
    severity: 'warning',
    message: `The kubeconfig lacks ${count(denied.length, 'permission')} that the run would use`,
    evidence: evidenceOf(denied),
    impact:
      'The run works without them, but waits longer, judges fewer workloads, or says less about a failed gate and about downtime.',
    fix: ['Have an administrator grant them to your user, here written USER:', ...grantCommands(denied)].join('\n'),
  };
}

function byTarget(denied: AccessReview[]): { verbs: string[]; target: AccessReview }[] {
  const groups = groupBy(denied, ({ group, resource, namespace }) => `${group} ${resource} ${namespace}`);
  return [...groups.values()].map((reviews) => ({
    verbs: unique(reviews.map(({ verb }) => verb)),
    target: reviews[0] as AccessReview,
  }));
}

function evidenceOf(denied: AccessReview[]): string[] {
  return byTarget(denied).map(({ verbs, target: { resource, group, namespace } }) => {
    const where = namespace && resource !== 'namespaces' ? `in ${namespace}` : 'cluster-wide';
    return `${qualified(resource, group)}\t${verbs.join(', ')}\t${where}`;
  });
}

/** One role for each resource, since kubectl gives every verb of a role to all of its resources. */
function grantCommands(denied: AccessReview[]): string[] {
  return byTarget(denied).flatMap(({ verbs, target: { resource, group, namespace } }) => {
    // The probes' own namespace exists only during a run, so nothing can be bound inside it.
    const inNamespace = namespace !== undefined && namespace !== PROBE_NAMESPACE;
    const role = `kubeadm-upgrade:${verbs.join('-')}-${resource.replace('/', '-')}${inNamespace ? `:${namespace}` : ''}`;
    const binding = inNamespace ? ['rolebinding', role, '-n', namespace] : ['clusterrolebinding', role];
    return [
      sh`  kubectl create clusterrole ${role} --verb=${verbs.join(',')} --resource=${qualified(resource, group)}`,
      sh`  kubectl create ${binding} --clusterrole=${role} --user=USER`,
    ];
  });
}
