import type { NetworkState } from '../objects.ts';
import type { Scope } from '../scope.ts';
import { combine, verdict, type Verdict } from '../verdict.ts';
import { judgeDaemonSet, judgeDeployment } from './rollout.ts';

/** kubeadm replaces CoreDNS and kube-proxy and does not wait. Traffic through the old pods would prove nothing. */
export function judgeDnsRollouts({ dns, kubeProxy }: NetworkState, scope: Scope): Verdict {
  const notes = [
    dns.deployments.length === 0 && 'There is no CoreDNS Deployment, so no rollout was checked.',
    !dns.service && "There is no kube-dns Service, so each pod's own resolver was asked.",
    !kubeProxy && 'There is no kube-proxy DaemonSet, so no rollout of it was checked.',
  ].filter((note) => note !== false);
  return combine(
    ...dns.deployments.map((deployment) => judgeDeployment(deployment, dns.pods)),
    kubeProxy ? { ...judgeDaemonSet(kubeProxy, scope.leftOut), proven: [] } : verdict(),
    verdict({ notes }),
  );
}
