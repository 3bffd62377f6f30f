import { calicoVersion } from '../../src/addons/calico/settings.ts';
import { groupBy, unique } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count } from '../../src/base/words.ts';
import { agentVersion, CNI_TITLES, findCni, runsCalico, type Cni } from '../../src/cluster/cni/agent.ts';
import { managedBy } from '../../src/cluster/managers.ts';
import { refOf } from '../../src/cluster/objects.ts';
import { rulesFor } from '../../src/cluster/rbac.ts';
import type { Remedy } from '../../src/model/remedy.ts';
import { paste } from '../advice.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { CALICO_COVERED } from './facts/calico.ts';
import { kubeletKubeconfigOf, partsOf, repairObjects, shortfallsOf, type Shortfall } from './cni-permissions.ts';
import { noteUnreadList, whyUnread } from './unread.ts';

/** A row for each set of verbs, so that all that is missing fits on a screen. */
function evidenceOf({ subject, missing }: Shortfall): string[] {
  const byVerbs = groupBy(rulesFor(missing), ({ verbs = [] }) => verbs.join(', '));
  return [...byVerbs].map(([verbs, rules]) => {
    const resources = rules.map(({ resources: names = [], resourceNames }) =>
      resourceNames ? `${names.join(', ')} for ${resourceNames.join(', ')}` : names.join(', '),
    );
    return `${subject.name} may not ${verbs}: ${resources.join(', ')}`;
  });
}

const grant = ({ snapshot }: CheckContext, shortfalls: Shortfall[]): Remedy['changes'] =>
  shortfalls.flatMap((each) => repairObjects(each, snapshot.resources)).map((object) => ({ type: 'create', object }));

function onKubeletCredentials(context: CheckContext, cni: Cni, shortfall: Shortfall): Draft {
  return {
    severity: 'blocker',
    message: "Flannel lists Nodes with the kubelet's kubeconfig, which Kubernetes forbids from 1.32",
    objects: [refOf('DaemonSet', cni.agent)],
    evidence: [`--kubeconfig-file is ${kubeletKubeconfigOf(cni)}`, ...evidenceOf(shortfall)],
    impact: 'Flannel stops learning the routes to other nodes, and fails at its next start.',
    remedy: {
      title: 'Let every kubelet continue to list Nodes',
      changes: grant(context, [shortfall]),
      price: 'That gives up a restriction that 1.32 adds.',
    },
    fix: 'It is safer to give Flannel the ServiceAccount and ClusterRole of its stock manifest, and remove --kubeconfig-file from the DaemonSet.',
  };
}

function impactOf(title: string, shortfalls: Shortfall[], isVital: boolean): string {
  if (isVital)
    return `${title} pods that are running may keep working, but the next to start will be refused by the API server.`;
  return shortfalls.some(({ role }) => role === 'calico-apiserver')
    ? "The pod network does not need Calico's API server, but that may not start again once a drain has moved it. While it is down, no namespace can finish being deleted."
    : `${title} may run without these, but a feature that uses them will fail.`;
}

function lacking(context: CheckContext, cni: Cni, shortfalls: Shortfall[]): Draft {
  const missing = shortfalls.flatMap((each) => each.missing);
  // A Role that was not read could hold the few permissions that one namespace suffices for.
  const rolesAreRead = !whyUnread(context, 'roles', 'roleBindings');
  const isVital = missing.some(({ vital, namespace }) => vital && (rolesAreRead || !namespace));
  const title = CNI_TITLES[cni.name];
  const version = runsCalico(cni) ? calicoVersion(context.snapshot, cni) : agentVersion(cni);
  const { namespace = 'kube-system', name } = cni.agent.metadata;
  const manager = managedBy(cni.agent.metadata);
  const accounts = shortfalls.flatMap(({ subject }) =>
    subject.kind === 'Group' ? [] : `ServiceAccount/${subject.namespace}/${subject.name}`,
  );
  return {
    severity: isVital ? 'blocker' : 'warning',
    message: `${version ? `${title} ${version}` : title} lacks ${count(missing.length, 'permission')} that its manifest grants`,
    objects: [refOf('DaemonSet', cni.agent), ...unique(accounts)],
    evidence: shortfalls.flatMap(evidenceOf),
    impact: impactOf(title, shortfalls, isVital),
    remedy: { title: `Grant ${title} what it lacks`, changes: grant(context, shortfalls) },
    fix: lines(
      `Then check that ${title} recovers:`,
      paste(sh`kubectl -n ${namespace} rollout status daemonset/${name}`),
      manager && `${title} is managed by ${manager}, so fix its roles there too.`,
    ),
  };
}

export const cniRbacDrift: Check = {
  id: 'cni-rbac-drift',
  title: 'The CNI has the permissions that its version needs',
  looksAt: `What the stock manifests of the running Calico (${CALICO_COVERED}), its API server, Canal (from 3.24) or Flannel grant, against what their service accounts may really do through every binding, group, wildcard and aggregated role. Also Flannel on the kubelet's kubeconfig, which may not list Nodes from Kubernetes 1.32. Extra grants are fine. A missing permission blocks, unless the pod network runs without it. The Tigera operator keeps its own RBAC right, so its installs pass; Cilium and Calico's etcd datastore are not covered.`,
  why: 'Permissions go missing when an image tag is raised without the rest of the manifest, or when an older RBAC file is applied over a newer one. An agent that is already running keeps working, so nothing shows. The next one to start is refused by the API server and crash-loops, and an upgrade restarts things on every node.',
  fix: 'upgrade fix creates the ClusterRole and binding that the finding prints. They add exactly what is missing, and can be deleted once you have applied the whole manifest of your release.',
  needs: ['daemonSets'],
  perHop: true,
  run(context) {
    const { snapshot, to, skip } = context;
    const cni = findCni(snapshot.resources.daemonSets ?? []);
    const parts = cni ? partsOf(snapshot, cni, to) : [];
    if (typeof parts === 'string') return skip(parts);
    if (!cni || parts.length === 0) return [];

    const unread = whyUnread(context, 'clusterRoles', 'clusterRoleBindings');
    if (unread) return skip(unread);
    noteUnreadList(context, 'roles', 'roleBindings', 'deployments');

    const shortfalls = shortfallsOf(parts, snapshot.resources);
    const ofKubelets = shortfalls.filter(({ subject }) => subject.kind === 'Group');
    const ofAccounts = shortfalls.filter(({ subject }) => subject.kind !== 'Group');
    return [
      ...ofKubelets.map((shortfall) => onKubeletCredentials(context, cni, shortfall)),
      ...(ofAccounts.length > 0 ? [lacking(context, cni, ofAccounts)] : []),
    ];
  },
};
