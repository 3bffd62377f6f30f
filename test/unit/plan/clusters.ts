import { DEFAULT_SETTINGS, type Settings } from '../../../src/settings/index.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { makePlan } from '../../../src/plan/plan.ts';
import type { Request } from '../../../src/plan/target.ts';
import { configMap, controlPlanePods, daemonSet, node, snapshot } from '../../support/index.ts';

/** Each node's kubelet version; for a control plane, `API SERVER/KUBELET`. */
export function cluster(
  versions: Record<string, string>,
  options: { recorded?: string; proxy?: string; config?: string } = {},
): Snapshot {
  const parts = Object.entries(versions).map(([name, text]) => ({
    name,
    api: text.includes('/') ? text.split('/')[0] : undefined,
    kubelet: text.split('/').at(-1),
  }));
  const apis = parts.flatMap(({ api }) => api ?? []).toSorted();
  const { recorded = apis.at(-1), proxy = apis[0], config = '' } = options;
  return snapshot({
    version: apis[0],
    resources: {
      nodes: parts.map(({ name, api, kubelet }, index) =>
        node(name, { controlPlane: api !== undefined, version: kubelet, ip: `192.0.2.${10 + index}` }),
      ),
      pods: parts.flatMap(({ name, api }) => (api ? controlPlanePods(name, api) : [])),
      daemonSets: [daemonSet('kube-system/kube-proxy', { image: `registry.k8s.io/kube-proxy:v${proxy}` })],
      configMaps: [
        configMap('kube-system/kubeadm-config', { ClusterConfiguration: `kubernetesVersion: v${recorded}\n${config}` }),
      ],
    },
  });
}

export const FRESH = { cp: '1.32.3/1.32.3', worker: '1.32.3', worker2: '1.32.3' };
export const FRESH_HA = { cp1: '1.32.3/1.32.3', cp2: '1.32.3/1.32.3', cp3: '1.32.3/1.32.3', worker: '1.32.3' };

export function planFor(input: Snapshot, request: Request = {}, settings: Partial<Settings> = {}) {
  return makePlan(input, { ...request, settings: { ...DEFAULT_SETTINGS, ...settings } });
}
