import { flagValue, parseFlags } from '../flags.ts';
import type { HostFacts } from '../../model/host-facts.ts';
import { redactText } from '../../base/redact.ts';
import { minorOf } from '../versions.ts';

export const KUBEADM_FLAGS_FILE = '/var/lib/kubelet/kubeadm-flags.env';
export const KUBELET_CONFIG_FILE = '/var/lib/kubelet/config.yaml';
export const CRI_SOCKET_ANNOTATION = 'kubeadm.alpha.kubernetes.io/cri-socket';

/** The flag that kubeadm takes out of its own file, and no other, on the way to each minor. */
const STRIPPED_BY_KUBEADM: Record<string, string> = {
  '1.26': 'container-runtime',
  '1.34': 'container-runtime-endpoint',
  '1.35': 'pod-infra-container-image',
};

/** False where `--config` names another file than the one that kubeadm writes, as with Kubespray. */
export function readsKubeadmConfig({ kubeletArgs }: Pick<HostFacts, 'kubeletArgs'>): boolean {
  return (flagValue(kubeletArgs, 'config') ?? KUBELET_CONFIG_FILE) === KUBELET_CONFIG_FILE;
}

type KubeletFlags = Pick<HostFacts, 'kubeletArgs' | 'kubeletFlagFiles'>;

/** The kubelet's flags once kubeadm has upgraded the node to `version`. */
export function kubeletFlagsAfter({ kubeletArgs, kubeletFlagFiles }: HostFacts, version: string): KubeletFlags {
  const stripped = STRIPPED_BY_KUBEADM[minorOf(version)];
  const own = kubeletFlagFiles?.[KUBEADM_FLAGS_FILE];
  if (!kubeletArgs || !stripped || !own?.includes(stripped)) return { kubeletArgs, kubeletFlagFiles };

  const files = { ...kubeletFlagFiles, [KUBEADM_FLAGS_FILE]: own.filter((name) => name !== stripped) };
  const setElsewhere = Object.values(files).some((names) => names.includes(stripped));
  const flags = parseFlags(kubeletArgs).filter(({ name }) => setElsewhere || name !== stripped);
  return { kubeletArgs: flags.flatMap(({ words }) => words), kubeletFlagFiles: files };
}

/** kubeadm writes out unset fields as these, and which fields it writes depends on its version. */
function isUnset(path: string, value: string): boolean {
  return value === '' || value === '0s' || value === '[]' || (path.startsWith('logging.') && value === '0');
}

function flatten(value: unknown, path: string): [string, string][] {
  if (value === null || value === undefined) return [];
  if (path === 'staticPodURLHeader') return [[path, '(hidden)']];
  if (typeof value === 'object' && !Array.isArray(value)) {
    return Object.entries(value).flatMap(([key, inner]) => flatten(inner, path ? `${path}.${key}` : key));
  }
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return isUnset(path, text) || path === 'apiVersion' || path === 'kind' ? [] : [[path, redactText(text)]];
}

/** The settings of a KubeletConfiguration by dotted path, such as `featureGates.NodeSwap`, without secrets. */
export function flattenKubeletConfig(config: object): Record<string, string> {
  return Object.fromEntries(flatten(config, ''));
}

/** `/run/crio/crio.sock` from `unix:///var/run/crio/crio.sock`. */
export function socketPath(endpoint = '/run/containerd/containerd.sock'): string {
  return endpoint.replace(/^unix:\/\//, '').replace(/^\/var\/run\//, '/run/');
}
