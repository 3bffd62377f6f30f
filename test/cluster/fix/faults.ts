import { expect } from 'vitest';
import { clusterRole } from '../calico/index.ts';
import type { Lab } from '../support/lab.ts';

export interface Fault {
  name: string;
  check: string;
  /** Its finding's message, where the lab gives the check others too. */
  fixes?: RegExp;
  /** Its remedy has a price, so a bare `fix` leaves it. */
  mustBeNamed?: boolean;
  plant(lab: Lab): Promise<unknown>;
  /** What the fix changes. An undo must bring it back exactly. */
  state(lab: Lab): Promise<unknown>;
  /** Asserts what must hold once the cluster is upgraded. */
  afterUpgrade?(lab: Lab): Promise<void>;
}

const inSystem = (lab: Lab, ...args: string[]) => lab.kubectl('-n', 'kube-system', ...args);
const templateOf = async (lab: Lab, object: string) => (await lab.get('-n', 'kube-system', object)).spec.template;
const budgetOf = async (lab: Lab) => (await lab.get('pdb/web')).spec;

async function editTemplate(lab: Lab, object: string, template: object): Promise<void> {
  await inSystem(lab, 'patch', object, '-p', JSON.stringify({ spec: { template } }));
  await inSystem(lab, 'rollout', 'status', object, '--timeout=90s');
}

const DNS_EDIT = {
  metadata: { annotations: { 'prometheus.io/port': '9153' } },
  spec: { containers: [{ name: 'coredns', resources: { limits: { memory: '300Mi' } } }] },
};
const PROXY_EDIT = { spec: { containers: [{ name: 'kube-proxy', resources: { requests: { cpu: '10m' } } }] } };

/** The faults that are fixed through the API. */
export const CLUSTER_FAULTS: Fault[] = [
  {
    name: "Calico's stand-in under an older role",
    check: 'cni-rbac-drift',
    plant: (lab) =>
      lab.apply([clusterRole('calico-node', ({ resource }) => !['nodes/status', 'ipamblocks'].includes(resource))]),
    state: (lab) => lab.kubectl('get', 'clusterroles,clusterrolebindings', '-o', 'name'),
    async afterUpgrade(lab) {
      const account = '--as=system:serviceaccount:kube-system:calico-node';
      expect(await lab.kubectl('auth', 'can-i', 'patch', 'nodes', '--subresource=status', account)).toBe('yes');
    },
  },
  {
    name: 'hand edits to CoreDNS and kube-proxy',
    check: 'addon-drift',
    plant: (lab) =>
      Promise.all([
        editTemplate(lab, 'deployment/coredns', DNS_EDIT),
        editTemplate(lab, 'daemonset/kube-proxy', PROXY_EDIT),
      ]),
    state: (lab) => inSystem(lab, 'get', 'configmaps', '-l', 'kubeadm-upgrade/fix', '-o', 'name'),
    async afterUpgrade(lab) {
      expect(await templateOf(lab, 'deployment/coredns')).toMatchObject(DNS_EDIT);
      expect(await templateOf(lab, 'daemonset/kube-proxy')).toMatchObject(PROXY_EDIT);
    },
  },
  {
    name: 'a budget that allows nothing',
    check: 'pdb-blockers',
    mustBeNamed: true,
    plant: (lab) => lab.kubectl('patch', 'pdb/web', '--type=merge', '-p', '{"spec":{"maxUnavailable":0}}'),
    // The budget itself changes only within a drain.
    state: async (lab) => [await budgetOf(lab), await inSystem(lab, 'get', 'configmaps', '-o', 'name')],
    async afterUpgrade(lab) {
      expect(await budgetOf(lab)).toEqual({ maxUnavailable: 0, selector: { matchLabels: { app: 'web' } } });
    },
  },
];
