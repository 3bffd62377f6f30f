import { groupBy, unique } from '../../base/collections.ts';
import { listOf } from '../../base/words.ts';
import { isReady, nameOf } from '../../cluster/objects.ts';
import type { NetworkState } from '../state.ts';
import { isLeaving, isServing } from '../../cluster/pod-state.ts';
import { waitsForNode, type Scope } from '../scope.ts';
import { combine, verdict, type Verdict } from '../verdict.ts';
import { judgeDaemonSet, judgeDeployment } from './rollout.ts';
import type { Traffic } from './traffic.ts';

/** kubeadm replaces CoreDNS and kube-proxy and does not wait. Traffic through the old pods would prove nothing. */
export function judgeDnsRollouts({ dns, kubeProxy }: NetworkState, scope: Scope): Verdict {
  const notes = [
    dns.deployments.length === 0 && 'There is no CoreDNS Deployment, so no rollout was checked.',
    !dns.service && "There is no kube-dns Service, so each pod's own resolver was asked.",
    !kubeProxy && 'There is no kube-proxy DaemonSet, so no rollout of it was checked.',
  ].filter((note) => note !== false);
  return combine(
    ...dns.deployments.map((deployment) => judgeDeployment(deployment, dns.pods, (pod) => waitsForNode(pod, scope))),
    kubeProxy ? { ...judgeDaemonSet(kubeProxy, scope), proven: [] } : verdict(),
    verdict({ notes }),
  );
}

/** Takes out what CoreDNS pods on nodes that are out of service have lost, directly or through the Service that lists them. */
export function withoutOutOfService(traffic: Traffic, { outOfService }: Scope): Traffic {
  const downNodes = outOfService.map(nameOf);
  const isOnDownNode = ({ node }: Traffic['paths'][number]): boolean => downNodes.includes(node ?? '');
  const ignored = [...groupBy(traffic.paths, ({ from }) => from).values()].flatMap((own) => {
    const dns = own.filter(({ gate }) => gate === 'dns');
    const others = dns.filter((path) => path.node && !isOnDownNode(path));
    const explained =
      dns.some((path) => isOnDownNode(path) && !path.ok) && others.length > 0 && others.every(({ ok }) => ok);
    return explained ? dns.filter(({ node, ok }) => !node && !ok) : [];
  });
  const dead = unique(traffic.paths.filter((path) => isOnDownNode(path) && !path.ok).map(({ node }) => node ?? ''));
  const note = `The DNS Service still lists CoreDNS on ${listOf(dead)}, which does not answer, so some queries are lost.`;
  return {
    ...traffic,
    paths: traffic.paths.filter((path) => !isOnDownNode(path) && !ignored.includes(path)),
    notes: dead.length > 0 ? [...traffic.notes, note] : traffic.notes,
  };
}

/** Why DNS cannot be judged, if all of CoreDNS is lost with nodes that are out of service. */
export function whyNoDns({ dns }: NetworkState, scope: Scope, last: boolean): string | undefined {
  const staying = dns.pods.filter((pod) => !isLeaving(pod));
  const isNoticed = !staying.some(isServing) && !scope.outOfService.some(isReady);
  if (staying.length === 0 || !staying.every((pod) => waitsForNode(pod, scope)) || !(last || isNoticed))
    return undefined;
  return (
    `DNS is down: CoreDNS has no pod outside ${listOf(scope.outOfService.map(nameOf))}. Kubernetes replaces the pods ` +
    'of a dead node after five minutes, or at once after kubectl -n kube-system delete pods -l k8s-app=kube-dns --wait=false'
  );
}
