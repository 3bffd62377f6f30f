import { flagValue } from '../../src/cluster/flags.ts';
import { hasExternalEtcd, stackedMembers } from '../../src/cluster/kubeadm/etcd.ts';
import { componentPods, isReady } from '../../src/cluster/objects.ts';
import type { EtcdFacts } from '../../src/model/host-facts.ts';
import { count, listOf } from '../../src/base/words.ts';
import type { CheckContext, Draft } from '../check.ts';
import { DEFAULT_QUOTA_BYTES, SLOW_WRITE_SECONDS } from './facts/etcd.ts';
import { finding, hostsWith, planesToMove, size } from './support.ts';

const NEARLY_FULL = 0.8;

/** One control plane's view of the etcd cluster. */
type View = EtcdFacts & { node: string };

function etcdctlOn({ node, external }: View, args: string): string {
  if (external) return `  etcdctl ${args}`;
  const tls = '--cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key';
  return `  pki=/etc/kubernetes/pki/etcd; kubectl -n kube-system exec etcd-${node} -- etcdctl ${tls} ${args}`;
}

const about = ({ node, external }: View): Pick<Draft, 'nodes' | 'objects'> => ({
  nodes: [node],
  objects: [external ? `Node/${node}` : `Pod/kube-system/etcd-${node}`],
});

function members(view: View): Draft[] {
  const voters = view.members.filter(({ learner }) => !learner);
  const healthy = voters.filter((member) => member.healthy).length;
  const spare = healthy - (Math.floor(voters.length / 2) + 1);
  const evidence = view.members.map(({ name, healthy, learner, problem }) =>
    [name, learner ? 'learner' : healthy ? 'healthy' : 'unhealthy', problem].filter(Boolean).join('\t'),
  );
  if (healthy === view.members.length) return [];
  // kubeadm restarts each stacked member, and refuses to begin unless all of them answer.
  const blocks = !view.external || healthy === 0 || (voters.length >= 3 && spare < 1);
  const down = view.members.filter((member) => !member.healthy || member.learner).map(({ name }) => name);
  return [
    {
      severity: blocks ? 'blocker' : 'warning',
      message: `${healthy} of etcd's ${count(view.members.length, 'member')} ${healthy === 1 ? 'is' : 'are'} healthy and voting`,
      ...about(view),
      evidence,
      impact:
        spare < 1
          ? 'There is no quorum to spare: with one more member away, the API is down.'
          : 'The upgrade would begin with less redundancy than the cluster was built with.',
      fix: `Bring back ${listOf(down)}. If a member is gone for good, find its ID and use "member remove":\n${etcdctlOn(view, 'member list')}`,
    },
  ];
}

function space(view: View, { snapshot }: CheckContext): Draft[] {
  const args = snapshot.hosts?.[view.node]?.manifests?.find((each) => each.name === 'etcd' && each.args)?.args;
  // The quota of an external etcd is not known.
  const quota = view.external ? 0 : Number(flagValue(args, 'quota-backend-bytes')) || DEFAULT_QUOTA_BYTES;
  const full = view.members.filter(({ dbBytes = 0 }) => quota > 0 && dbBytes > quota * NEARLY_FULL);
  const sizes = full.map(({ name, dbBytes = 0 }) => `${name}\t${size(dbBytes)} of ${size(quota)}`);
  const defragment = `Free space by defragmenting, or raise quota-backend-bytes:\n${etcdctlOn(view, 'defrag --cluster')}`;
  if (view.alarms.length > 0) {
    const mend = view.alarms.includes('CORRUPT') ? 'Replace the corrupt member with a new one.' : defragment;
    return [
      {
        severity: 'blocker',
        message: `etcd has raised the alarm ${listOf(view.alarms)}`,
        ...about(view),
        evidence: [...view.alarms.map((alarm) => `alarm\t${alarm}`), ...sizes],
        impact: 'etcd refuses writes until the alarm is cleared.',
        fix: `${mend}\nThen clear the alarm:\n${etcdctlOn(view, 'alarm disarm')}`,
      },
    ];
  }
  if (full.length === 0) return [];
  return [
    {
      severity: 'warning',
      message: "etcd's database is near its quota",
      ...about(view),
      evidence: sizes,
      impact: 'At the quota, etcd refuses writes.',
      fix: defragment,
    },
  ];
}

/** A snapshot may come from a host where ctr was asked, though another runtime runs the pods. */
function askedWrongRuntime({ snapshot }: CheckContext, node: string, problem: string): boolean {
  const pod = componentPods(snapshot.resources.pods ?? [], 'etcd').find(({ spec }) => spec?.nodeName === node);
  const isContainerd = snapshot.hosts?.[node]?.criSocket?.includes('containerd') ?? false;
  return problem.includes('no etcd container') && !isContainerd && pod !== undefined && isReady(pod);
}

export function twoMembers(context: CheckContext, planes: string[]): Draft[] {
  const restarts = planesToMove(context).length > 0 || planes.some((node) => context.maintenance?.get(node)?.reboot);
  if (stackedMembers(context.snapshot) !== 2 || !restarts) return [];
  return finding(
    planes.map((node) => ({ node, text: 'stacked etcd' })),
    () => ({
      severity: 'warning',
      message: 'etcd has two members, and so loses its quorum while either restarts',
      fix: 'Expect a short outage of the API for each, or add a third control plane first.',
    }),
  );
}

export function slowDisks({ snapshot }: CheckContext, planes: string[]): Draft[] {
  const slow = planes.flatMap((node) => {
    const { fsyncSeconds = 0, commitSeconds = 0 } = snapshot.hosts?.[node]?.etcd ?? {};
    const seconds = Math.max(fsyncSeconds, commitSeconds);
    return seconds > SLOW_WRITE_SECONDS ? [{ node, text: `1 write in 100 takes over ${seconds}s` }] : [];
  });
  return finding(slow, (on) => ({
    severity: 'warning',
    message: `etcd's disk is slow on ${on}`,
    impact:
      'The upgrade pulls images and copies the data on that disk. etcd may then miss its heartbeats, and kubeadm give up.',
    fix: "Stop what else writes to that disk, or give etcd one of its own. The figure counts from etcd's last start; for the present, see its log:\n  sudo sh -c \"grep -h 'slow fdatasync' /var/log/pods/kube-system_etcd-*/etcd/*.log | tail\"",
  }));
}

/** Members that are stopped, and what the others say of the cluster. */
export function health(context: CheckContext, planes: string[]): Draft[] {
  const hosts = hostsWith(context, planes, 'etcd', "etcd's health");
  const isStacked = !hasExternalEtcd(context.snapshot);
  const memberless = hosts.filter(([, { manifests }]) => isStacked && manifests?.every(({ name }) => name !== 'etcd'));
  // A control plane may use the others' members on purpose.
  const stopped = memberless.filter(([, { etcd }]) => !etcd.members.some(({ healthy }) => healthy));
  const views = hosts.filter((host) => !memberless.includes(host)).map(([node, { etcd }]): View => ({ ...etcd, node }));
  return [
    ...finding(
      stopped.map(([node]) => ({ node, text: 'no /etc/kubernetes/manifests/etcd.yaml' })),
      (on) => ({
        severity: 'blocker',
        message: `The stacked etcd is stopped on ${on}`,
        impact: 'No backup can be taken there, and kubeadm would stop.',
        fix: 'Move etcd.yaml back into /etc/kubernetes/manifests. To look for it:\n  sudo find /etc/kubernetes /root /home /tmp -name "etcd.yaml*"',
      }),
    ),
    ...clusterHealth(context, views),
  ];
}

/** What etcd says of itself: members, quorum, alarms and size. */
function clusterHealth(context: CheckContext, views: View[]): Draft[] {
  const sick = ({ members }: View): number => members.filter(({ healthy }) => !healthy).length;
  // The best view: what only one host cannot reach says more about that host's tools than about etcd.
  const [view] = views.filter(({ members }) => members.length > 0).sort((left, right) => sick(left) - sick(right));
  if (view?.external && sick(view) === view.members.length && context.snapshot.resources.nodes) {
    context.missing('the external etcd answers the API server, but not curl on the control planes');
    return [];
  }
  if (view) return [...members(view), ...space(view, context)];
  if (views.some(({ external }) => external))
    context.missing('no control plane has a curl with which to ask the external etcd');
  const down = views.flatMap(({ node, problem }) => {
    if (!problem || !askedWrongRuntime(context, node, problem)) return problem ? [{ node, text: problem }] : [];
    context.missing(`etcd's pod on ${node} is Ready, but the host's tools did not find its container`);
    return [];
  });
  return finding(down, (on) => ({
    severity: 'blocker',
    message: `etcd does not answer on ${on}`,
    impact: 'No backup can be taken, and kubeadm would stop.',
    fix: 'Read its log on the host:\n  sudo sh -c "tail -n 30 /var/log/pods/kube-system_etcd-*/etcd/*.log"',
  }));
}
