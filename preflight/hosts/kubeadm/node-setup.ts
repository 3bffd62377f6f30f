import { groupBy } from '../../../src/base/collections.ts';
import { sh } from '../../../src/base/shell.ts';
import { listOf } from '../../../src/base/words.ts';
import { clusterConfiguration } from '../../../src/cluster/kubeadm/config.ts';
import {
  CRI_SOCKET_ANNOTATION,
  KUBEADM_FLAGS_FILE,
  KUBELET_CONFIG_FILE,
  socketPath,
} from '../../../src/cluster/kubeadm/kubelet.ts';
import { ADMIN_CONF, INSTANCE_CONFIG_FILE, KUBELET_CONF } from '../../../src/cluster/kubeadm/prerequisites.ts';
import { certificateName } from '../../../src/cluster/kubeadm/renewal.ts';
import { atLeast, minorOf } from '../../../src/cluster/versions.ts';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import { REISSUE_KUBELET_CONF } from '../control-plane/certificate-fix.ts';
import { recordSocket } from '../changes.ts';
import { futureSetting, sharedSettings } from '../flags/future-kubelet.ts';
import { finding, hostsWith, nodesByName, nodesToMove, planesToMove, requireHosts, STOPS } from '../support.ts';

type Hosts = [string, HostFacts][];

const endpointOf = ({ criSocket }: HostFacts): string =>
  `unix://${socketPath(criSocket ?? '/run/containerd/containerd.sock')}`;

/** kubeadm learns which Node it is on from the kubelet's certificate: on a control plane always, on a worker from 1.34. */
function wrongIdentities(context: CheckContext, hosts: Hosts): Draft[] {
  const planes = planesToMove(context);
  const wrong = hosts.flatMap(([node, { certificates, kubeletIdentity, kubeletUser }]) => {
    const own = certificates?.find((each) => certificateName(each).startsWith('kubelet'));
    if (!own || kubeletIdentity || kubeletUser === node) return [];
    return [{ node, text: `${own.path}\tnames ${kubeletUser ?? 'no node'}` }];
  });
  const stops = atLeast(context.to, '1.34') || wrong.some(({ node }) => planes.includes(node));
  return finding(wrong, (on) => ({
    ...STOPS,
    severity: stops ? 'blocker' : 'warning',
    message: `kubelet.conf on ${on} holds credentials that are not the node's own`,
    impact: 'kubeadm looks for a Node with the name in that certificate, and stops when there is none.',
    fix: `To give the kubelet its own, ${REISSUE_KUBELET_CONF}`,
  }));
}

function missingFiles(context: CheckContext, hosts: Hosts): Draft[] {
  const { to, settings } = context;
  const planes = planesToMove(context);
  const writesKubelet = !settings.kubeadm.skipPhases?.includes('kubelet-config');
  const lacking = hosts.flatMap(([node, host]) => {
    const lacks = (file: string): boolean => host.missingFiles?.includes(file) ?? false;
    const makesInstanceConfig = writesKubelet && atLeast(to, '1.34') && lacks(INSTANCE_CONFIG_FILE);
    const flags = `KUBELET_KUBEADM_ARGS="--container-runtime-endpoint=${endpointOf(host)}"`;
    const fixes = {
      [ADMIN_CONF]: planes.includes(node) && 'Copy it from another control plane or a backup.',
      [KUBELET_CONF]: "Link it to the file that the kubelet's --kubeconfig names.",
      [KUBELET_CONFIG_FILE]:
        writesKubelet &&
        atLeast(to, '1.27') &&
        "Copy the file that the kubelet's --config names there; kubeadm backs it up before it writes it.",
      [KUBEADM_FLAGS_FILE]:
        (makesInstanceConfig || minorOf(to) === '1.35') &&
        `Write it again:\n${sh`  echo ${flags} | sudo tee ${KUBEADM_FLAGS_FILE}`}`,
    };
    return Object.entries(fixes).flatMap(([file, fix]) =>
      fix && lacks(file) ? [{ node, text: `no ${file}`, file, fix }] : [],
    );
  });
  return [...groupBy(lacking, ({ fix }) => fix)].flatMap(([fix, alike]) =>
    finding(alike, (on) => ({ ...STOPS, message: `kubeadm needs ${alike[0]?.file}, which is not on ${on}`, fix })),
  );
}

/** From 1.34 the socket is in a file on the node instead. */
function missingSockets(context: CheckContext, hosts: Hosts): Draft[] {
  const { snapshot, to } = context;
  if (atLeast(to, '1.34') || clusterConfiguration(snapshot)?.featureGates?.NodeLocalCRISocket) return [];
  const planes = planesToMove(context);
  const nodes = nodesByName(context);
  const bare = hosts.filter(
    ([node, host]) =>
      planes.includes(node) &&
      host.criSocket &&
      nodes.has(node) &&
      !nodes.get(node)?.metadata.annotations?.[CRI_SOCKET_ANNOTATION],
  );
  const changes = bare.map(([node, host]) => recordSocket(node, undefined, endpointOf(host)));
  return finding(
    bare.map(([node]) => ({ node, text: `no annotation ${CRI_SOCKET_ANNOTATION}` })),
    (on) => ({
      ...STOPS,
      message: `kubeadm has no CRI socket on record for ${on}`,
      impact: 'A Node that was deleted and registered again loses it, and kubeadm stops without it.',
      remedy: { title: 'Record the socket that the kubelet uses', changes },
      fix: '',
    }),
  );
}

/** Source: the release notes of 1.34 and 1.37. kubeadm's own manifests are rewritten. */
function deniedStaticPods(context: CheckContext, hosts: Hosts): Draft[] {
  const { to } = context;
  const shared = sharedSettings(context);
  const gate = 'PreventStaticPodAPIReferences';
  const denied = hosts.flatMap(([node, host]) => {
    const isOff =
      futureSetting(host, shared, `featureGates.${gate}`) === 'false' ||
      host.kubeletArgs?.join().includes(`${gate}=false`);
    if (!atLeast(to, isOff ? '1.37' : '1.34')) return [];
    return (host.manifests ?? []).flatMap(({ file, args, apiReferences }) =>
      apiReferences && !args ? [{ node, text: `/etc/kubernetes/manifests/${file}\t${listOf(apiReferences)}` }] : [],
    );
  });
  return finding(denied, (on) => ({
    ...STOPS,
    message: `From 1.34, the kubelet on ${on} refuses a static pod that names objects of the API`,
    impact: 'The pod would stop. If it holds the address of the API, as kube-vip does, so would the API.',
    fix: 'Remove those fields from the manifest. A static pod never got what they name, and can mount files from the host instead.',
  }));
}

function run(context: CheckContext): Draft[] {
  const moving = nodesToMove(context);
  hostsWith(context, moving, 'missingFiles', 'the programs and files');
  const hosts = requireHosts(context, moving, 'address', 'the setup');
  return [wrongIdentities, missingFiles, missingSockets, deniedStaticPods].flatMap((rule) => rule(context, hosts));
}

export const nodeSetup: Check = {
  id: 'node-setup',
  title: 'What kubeadm expects on a node',
  looksAt:
    "Whose certificate kubelet.conf holds, the files that kubeadm reads at fixed paths, the Node's record of its CRI socket, and static pods that name objects of the API.",
  why: 'A repair by hand can leave a node that works and that kubeadm does not recognise. kubeadm finds out only when it reaches that node.',
  fix: 'Put back what the finding names.',
  needs: ['hosts'],
  uses: ['nodes'],
  perHop: true,
  run,
};
