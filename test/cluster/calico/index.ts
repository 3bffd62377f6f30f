import type { Lab } from '../support/lab.ts';
import { accounts, clusterInformation, crds, ipPool, workloads } from './objects.ts';

export { clusterRole, ipPool } from './objects.ts';

export const CNI_DIR = '/etc/cni/net.d';

const onEveryNode = (lab: Lab, script: string) => Promise.all(lab.nodes().map(({ name }) => lab.ssh(name, script)));

export async function calicoIsReady(lab: Lab): Promise<void> {
  for (const workload of ['daemonset/calico-node', 'deployment/calico-kube-controllers']) {
    await lab.kubectl('-n', 'kube-system', 'rollout', 'status', workload, '--timeout=90s');
  }
}

/** Puts the Calico stand-in in charge of the CNI config. Pods keep the lab's own addresses and routes. */
export async function installCalicoStandIn(lab: Lab): Promise<void> {
  await onEveryNode(
    lab,
    `cd ${CNI_DIR} && if [ -e 10-lab.conflist ]; then cp 10-lab.conflist pod-network.template; fi`,
  );
  await lab.apply([...crds(), ...accounts()]);
  const used = ['ippools', 'clusterinformations', 'ipamblocks'].map((name) => `crd/${name}.crd.projectcalico.org`);
  await lab.kubectl('wait', '--for=condition=Established', ...used);
  await lab.apply([ipPool(), clusterInformation(), ...workloads()]);
  await calicoIsReady(lab);
  await onEveryNode(lab, `rm -f ${CNI_DIR}/10-lab.conflist`);
}

/** Deletes one node's calico-node pod, so that a new one starts. */
export async function restartAgent(lab: Lab, node: string): Promise<void> {
  const pick = ['-l', 'k8s-app=calico-node', '--field-selector', `spec.nodeName=${node}`];
  await lab.kubectl('-n', 'kube-system', 'delete', 'pod', ...pick);
}
