import { unique } from '../../../src/base/collections.ts';
import { listOf } from '../../../src/base/words.ts';
import { clusterConfiguration } from '../../../src/cluster/kubeadm/config.ts';
import { internalIp } from '../../../src/cluster/objects.ts';
import { contains, parseCidr, parseCidrs } from '../../../src/cluster/ranges/cidr.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import { isPatched } from '../edits/patches.ts';
import { EDIT_KUBEADM_CONFIG, finding, planesToMove, requireHosts } from '../support.ts';

const isProxy = (name: string): boolean => /^https?_proxy$/i.test(name);

/** What the control plane and kube-proxy must reach directly. */
function ownAddresses({ snapshot }: CheckContext): string[] {
  const { networking, controlPlaneEndpoint } = clusterConfiguration(snapshot) ?? {};
  const ranges = parseCidrs(`${networking?.serviceSubnet ?? '10.96.0.0/12'},${networking?.podSubnet}`);
  const nodes = (snapshot.resources.nodes ?? []).flatMap((node) => internalIp(node) ?? []);
  const endpoint = controlPlaneEndpoint?.replace(/^\[|\]?(:\d+)?$/g, '');
  return unique(['.svc', ...(endpoint ? [endpoint] : []), ...ranges.map(({ text }) => text), ...nodes]);
}

/** As Go reads NO_PROXY: a range holds its addresses, and a name its subdomains. */
function isExcepted(address: string, exceptions: string[]): boolean {
  const inner = parseCidr(address);
  return exceptions.some((exception) => {
    const outer = parseCidr(exception);
    if (inner && outer) return contains(outer, inner);
    return exception === '*' || `.${address}`.endsWith(exception.replace(/^\*?\.?/, '.'));
  });
}

function run(context: CheckContext): Draft[] {
  const planes = planesToMove(context);
  const hosts = requireHosts(context, planes, 'proxy', 'the programs and files');
  const configured = clusterConfiguration(context.snapshot)?.apiServer?.extraEnvs?.some(({ name }) => isProxy(name));
  const seen = hosts.map(([node, host]) => ({
    node,
    host,
    inShell: host.proxy.variables.filter(isProxy),
    inManifest: host.manifests?.find(({ file }) => file === 'kube-apiserver.yaml')?.envNames?.filter(isProxy) ?? [],
  }));

  const leaks = seen.flatMap(({ node, host, inShell, inManifest }) => {
    if (inShell.length === 0) return [];
    const exposed = ownAddresses(context).filter((address) => !isExcepted(address, host.proxy.exceptions));
    if (inManifest.length > 0 && exposed.length === 0) return [];
    const gap = exposed.length > 0 ? `NO_PROXY lacks ${listOf(exposed)}` : 'NO_PROXY covers the cluster';
    return [{ node, exposed, text: `${listOf(inShell)}\t${gap}` }];
  });
  const exposed = unique(leaks.flatMap((leak) => leak.exposed));
  const losses = seen
    .filter(
      ({ host, inShell, inManifest }) =>
        inManifest.length > 0 && inShell.length === 0 && !configured && !isPatched(host, 'kube-apiserver', 'env'),
    )
    .map(({ node, inManifest }) => ({ node, text: `kube-apiserver.yaml has ${listOf(inManifest)}\troot has none` }));
  return [
    ...finding(leaks, (on) => ({
      severity: exposed.length > 0 ? 'warning' : 'info',
      message: `kubeadm will copy root's proxy variables on ${on} into the control plane and kube-proxy`,
      impact:
        'What NO_PROXY lacks, such as webhooks and kubelets, is then asked through the proxy. Whoever can read pods sees its password.',
      fix: `If only the package manager needs the proxy, set it in that tool's own configuration and remove it from /etc/environment and root's profile.${exposed.length > 0 ? ` Otherwise add these to NO_PROXY and no_proxy there, or a range for the nodes:\n  ${exposed.slice(0, 20).join(',')}` : ''}`,
    })),
    ...finding(losses, (on) => ({
      severity: 'warning',
      message: `The control plane on ${on} will lose its proxy variables`,
      impact: 'The API server may no longer reach an outside identity provider or webhook.',
      fix: `Set them in /etc/environment there. Or, from 1.31, list them under extraEnvs of each component:\n${EDIT_KUBEADM_CONFIG}`,
    })),
  ];
}

export const proxyVariables: Check = {
  id: 'proxy-variables',
  title: 'Proxy variables that kubeadm copies',
  looksAt:
    "The proxy variables that root has on each control plane, against those in the manifests, and NO_PROXY against the cluster's own addresses.",
  why: 'kubeadm writes the proxy variables of its environment into the manifests, and drops those that were there. A proxy that was set up for apt then comes between the API server and its webhooks.',
  fix: 'Give the proxy to the package manager alone, or have NO_PROXY cover the nodes, the pod and Service ranges and .svc.',
  needs: ['hosts'],
  uses: ['nodes', 'configMaps'],
  run,
};
