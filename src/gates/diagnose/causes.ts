import { unique } from '../../base/collections.ts';
import type { Diagnosis, ProbePath } from '../../model/gate.ts';
import { PROBE_LABEL } from '../../model/marks.ts';
import type { AddressRange } from '../../model/plan.ts';
import { listOf } from '../../base/words.ts';
import { REFUSED } from '../probes/pods.ts';
import { API_SERVICE, COREDNS_POD, DNS_SERVICE, OWN_RESOLVER } from '../probes/targets.ts';
import { KUBERNETES_POLICY_ORDER, type Policies, type Quote } from './evidence.ts';

/** Who is quoted. `cni` is a pod of the CNI that is not Ready. */
export type Part = 'cni' | 'ready-cni' | 'dns' | 'kube-proxy' | 'probe' | 'node' | 'control-plane';

export interface Evidence {
  quotes: (Quote & { part: Part })[];
  /** Those of every gate, since what works says as much as what does not. */
  paths: ProbePath[];
  ranges: AddressRange[];
  usesKubeProxy: boolean;
  /** The nodes whose kube-proxy is not Ready. */
  proxyDown: string[];
  /** The nodes that have rebooted since the gates last passed, and those whose kubelet has stopped reporting. */
  rebooted?: string[];
  down?: string[];
  /** Why no traffic could be sent from some nodes. */
  silences?: string[];
  policies?: Policies;
}

export type Cause = Omit<Diagnosis, 'quotes'>;

const said = ({ quotes }: Evidence, parts: Part[], pattern: RegExp): string[] =>
  quotes.filter(({ part, text }) => parts.includes(part) && pattern.test(text)).map(({ text }) => text);

const failingNodes = (paths: ProbePath[]): string[] => unique(paths.filter(({ ok }) => !ok).map(({ from }) => from));

export const describeReboot = (nodes: readonly string[]): Cause => ({
  cause: 'reboot',
  summary: `${listOf(nodes)} rebooted, and this run did not order that: the boot ID has changed.`,
  advice:
    'Find out why with journalctl --boot=-1 --pager-end on that node. ' +
    'Its pods may still be starting. When they are Ready, run the same command again.',
});

/** A node that rebooted or is down explains most other symptoms. */
export function nodeFault({ rebooted = [], down = [] }: Pick<Evidence, 'rebooted' | 'down'>): Cause | undefined {
  if (rebooted.length > 0) return describeReboot(rebooted);
  if (down.length === 0) return undefined;
  return {
    cause: 'node-down',
    summary: `The kubelet on ${listOf(down)} has stopped reporting.`,
    advice: 'Check that the machine is up and can reach the API, and read journalctl -u kubelet on it.',
  };
}

function refusedIn(evidence: Evidence, parts: Part[]): Cause | undefined {
  const refusals = said(evidence, parts, /cannot \w+ resource|is forbidden|connection is unauthorized/i);
  if (refusals.length === 0) return undefined;
  const asked = refusals.flatMap((text) => [...text.matchAll(/cannot (\w+) resource \\?"([^"\\]+)/g)]);
  const rights = unique(asked.map(([, verb, resource]) => `${verb} ${resource}`));
  return {
    cause: 'rbac',
    summary: `The API refuses the CNI's service account${rights.length > 0 ? `: it may not ${listOf(rights)}` : ''}.`,
    advice: 'Run upgrade plan: cni-rbac-drift names every missing permission at once, with a ClusterRole to apply.',
  };
}

const rbac = (evidence: Evidence): Cause | undefined => refusedIn(evidence, ['cni', 'probe']);

// Weak evidence: an API server that has just started refuses valid requests too, and they stay in the log.
const rbacOfReadyAgent = (evidence: Evidence): Cause | undefined => refusedIn(evidence, ['ready-cni']);

function cniNotInitialised(evidence: Evidence): Cause | undefined {
  const pattern =
    /cni (plugin not initiali[sz]ed|config uninitiali[sz]ed)|NetworkPluginNotReady|no CNI configuration|calico\/node container is running/i;
  if (said(evidence, ['node', 'probe', 'dns', 'cni'], pattern).length === 0) return undefined;
  return {
    cause: 'cni-not-initialised',
    summary: 'The CNI has not set up a node, so no new pod can start there.',
    advice:
      "Find out why the CNI's agent has written no config to /etc/cni/net.d; upgrade plan reports that as cni-ready. " +
      'The not-ready taint is only a symptom: do not remove it.',
  };
}

function bgp(evidence: Evidence): Cause | undefined {
  if (said(evidence, ['cni'], /BGP not established/i).length === 0) return undefined;
  return {
    cause: 'bgp',
    summary: "Calico's BGP sessions are down, so nodes do not learn the routes to each other's pods.",
    advice:
      'Check that TCP port 179 is open between the nodes, and see calico-address and removed-labels in upgrade plan.',
  };
}

function kubeProxy({ paths, proxyDown, usesKubeProxy }: Evidence): Cause | undefined {
  if (proxyDown.length > 0) {
    const summary = `kube-proxy is not Ready on ${listOf(proxyDown)}.`;
    return { cause: 'kube-proxy', summary, advice: "Read the log and the events of kube-proxy's pod on that node." };
  }
  const nodes = failingNodes(paths.filter(({ to }) => to.startsWith(DNS_SERVICE))).filter((node) => {
    const direct = paths.filter(({ from, to }) => from === node && to.startsWith(COREDNS_POD));
    return direct.length > 0 && direct.every(({ ok }) => ok);
  });
  if (nodes.length === 0 || !usesKubeProxy) return undefined;
  return {
    cause: 'kube-proxy',
    summary: `Pods on ${listOf(nodes)} reach CoreDNS directly but not through its Service, which kube-proxy provides.`,
    advice: "Read kube-proxy's log on that node, and look for firewall rules that come before its own.",
  };
}

function dnsCache({ paths }: Evidence): Cause | undefined {
  const own = paths.filter(({ to, ok }) => to.startsWith(OWN_RESOLVER) && !ok);
  const cut = own.filter(({ from }) =>
    paths.some((path) => path.from === from && path.ok && path.to.startsWith(DNS_SERVICE)),
  );
  if (!cut[0]) return undefined;
  return {
    cause: 'dns-cache',
    summary: `Pods on ${listOf(failingNodes(cut))} ask ${cut[0].to}, which does not answer, though the DNS Service does.`,
    advice:
      "Fix NodeLocal DNSCache there (upgrade explain node-local-dns), or the kubelet's clusterDNS if there is no cache.",
  };
}

const OTHER_IMAGE =
  'Copy the probe image to a registry that the cluster accepts and the nodes can reach, and name it with --probe-image. ' +
  'For a private one, add --probe-pull-secret.';

/** What keeps the probes from running, in the order in which the API server's or the kubelet's words are tried. */
const PROBE_OBSTACLES: (Cause & { words: RegExp })[] = [
  {
    words: /ErrImage|ImagePull|InvalidImageName|ImageInspectError|RegistryUnavailable|SignatureValidationFailed/,
    cause: 'probe-image',
    summary: 'The nodes cannot pull the probe image, so the network was not tested.',
    advice: OTHER_IMAGE,
  },
  {
    words: /failed calling webhook/,
    cause: 'probe-refused',
    summary: 'An admission webhook does not answer, so no probe pod can be created. It refuses other pods too.',
    advice: "Fix the webhook's backend. More: upgrade explain webhook-deadlock",
  },
  {
    words: /User \\?"[^"]*" cannot/,
    cause: 'probe-refused',
    summary: 'The kubeconfig may not run the probes, so the network was not tested.',
    advice: 'Run upgrade plan: permissions names what is missing.',
  },
  {
    words: new RegExp(`^${REFUSED}.*(image|registr|repo\\b|digest|signature)`, 'is'),
    cause: 'probe-refused',
    summary: "An admission policy refuses the probes' image, so the network was not tested.",
    advice: `${OTHER_IMAGE} Or give --probe-namespace a namespace that the policy exempts.`,
  },
  {
    words: new RegExp(`^${REFUSED}|^exec failed.*denied`, 's'),
    cause: 'probe-refused',
    summary: 'An admission policy or a quota refuses the probes, so the network was not tested.',
    advice: 'Exempt pods with the label kubeadm-upgrade/probe, or give --probe-namespace a namespace that is exempt.',
  },
];

function probeObstacle({ silences = [] }: Evidence): Cause | undefined {
  const found = PROBE_OBSTACLES.find(({ words }) => silences.some((silence) => words.test(silence)));
  return found && { cause: found.cause, summary: found.summary, advice: found.advice };
}

function overlap(evidence: Evidence): Cause | undefined {
  const hosts = evidence.ranges.filter(({ use }) => use === 'nodes' || use === 'route');
  const collisions = evidence.ranges
    .filter(({ use }) => use === 'pods' || use === 'services')
    .flatMap((range) => hosts.filter(({ source }) => range.overlaps.includes(source)).map((host) => ({ range, host })));
  // An overlap misroutes packets, so it explains only traffic that went unanswered.
  const lost = failingNodes(evidence.paths).length > 0 || said(evidence, ['cni', 'dns'], /time[ds]? ?out/i).length > 0;
  const [first] = collisions;
  if (!first || !lost) return undefined;
  const { range, host } = first;
  return {
    cause: 'overlap',
    summary: `${range.source} (${range.cidr}) overlaps ${host.source} (${host.cidr}), the likely reason that pod traffic is lost.`,
    advice: 'Move the range to addresses that no host uses. More: upgrade explain cidr-overlap',
  };
}

const isDnsPath = ({ to }: ProbePath): boolean =>
  [DNS_SERVICE, OWN_RESOLVER, COREDNS_POD].some((target) => to.startsWith(target));

/** A policy treats the probes of every node alike. It is only a possible cause, since its rules are not evaluated. */
function policy({ paths, policies }: Evidence): Cause | undefined {
  const failed = paths.filter(({ ok }) => !ok);
  const nodes = failingNodes(paths);
  if (!policies || failed.length === 0 || !paths.every(({ from }) => nodes.includes(from))) return undefined;
  const otherwise = 'If no policy is at fault, look at the firewall and the routes between the nodes.';
  if (policies.beforeDns.length > 0 && paths.every((path) => path.ok !== isDnsPath(path))) {
    return {
      summary: `Only DNS fails, from every node, and the NetworkPolicy ${listOf(policies.beforeDns)} limits who may reach CoreDNS.`,
      advice: `Let in pods with the label ${PROBE_LABEL}, or give --probe-namespace a namespace that may ask CoreDNS. ${otherwise}`,
    };
  }
  if (policies.earlier.length === 0) return undefined;
  return {
    summary: `Traffic fails from every node, and may be denied by the GlobalNetworkPolicy ${listOf(policies.earlier)}, which the probes' own NetworkPolicy does not override.`,
    advice:
      `Ahead of it, allow has(${PROBE_LABEL}) in the probes' namespace. Or give --probe-namespace a namespace that it exempts. ` +
      `In the default tier, an order above ${KUBERNETES_POLICY_ORDER} puts a deny after every NetworkPolicy. ${otherwise}`,
  };
}

function unknown({ paths, usesKubeProxy }: Evidence): Cause {
  const nodes = failingNodes(paths);
  if (nodes.length === 0) return { summary: 'No known cause fits the evidence.' };
  const onlyApi = paths.every(({ ok, to }) => ok || to.startsWith(API_SERVICE));
  const proxy = usesKubeProxy ? "kube-proxy's rules" : "the CNI's Service handling";
  const cutOff = nodes.filter((node) =>
    paths.every(({ ok, from, to }) => ok || from === node || to.endsWith(` on ${node}`)),
  );
  const where =
    nodes.length > 1 && cutOff.length === 1 ? `only to and from ${listOf(cutOff)}` : `from ${listOf(nodes)}`;
  return {
    summary: `No known cause fits. Traffic fails ${where}.`,
    advice: onlyApi
      ? `Look at ${proxy} there, and at masquerading and firewalls between its pods and the API servers.`
      : 'Look at the firewall, the routes and the network policies between the two ends of each failing path. ' +
        'VXLAN needs UDP port 4789 with Calico, and 8472 with Flannel or Cilium. ' +
        'With Calico, check BGP (TCP port 179) too: calico-node is Ready with a single peer.',
  };
}

/** The most specific evidence is tried first: an overlap can be harmless while another fault is the cause. */
export function diagnose(evidence: Evidence): Diagnosis {
  const rules = [
    nodeFault,
    rbac,
    cniNotInitialised,
    bgp,
    kubeProxy,
    dnsCache,
    overlap,
    probeObstacle,
    policy,
    rbacOfReadyAgent,
  ];
  const found = rules.map((rule) => rule(evidence)).find(Boolean);
  return { ...(found ?? unknown(evidence)), quotes: evidence.quotes.map(({ source, text }) => ({ source, text })) };
}
