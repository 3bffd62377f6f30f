import type { Container, PodSpec } from '../../model/objects/pod.ts';
import { redactArgs, redactValue } from '../../model/redact.ts';

/** Network plugins are known by their containers' names, which survive mirrored images and renamed releases. */
const CNI_CONTAINERS = new Set([
  'calico-node',
  'calico-typha',
  'calico-kube-controllers',
  'calico-apiserver',
  'tigera-operator',
  'cilium-agent',
  'cilium-operator',
  'cilium-envoy',
  'kube-flannel',
  'antrea-agent',
  'antrea-controller',
  'kindnet-cni',
  'kube-multus',
  'kube-ovn-controller',
  'kube-router',
  'weave',
  'weave-npc',
]);
const CNI_APPS = new Set(['calico-node', 'calico-typha', 'calico-kube-controllers', 'canal', 'cilium', 'flannel']);

/** The control plane and the add-ons, in kube-system. */
const SYSTEM_CONTAINERS = new Set([
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'etcd',
  'coredns',
  'kube-proxy',
]);

interface Owner {
  namespace: string | undefined;
  labels: Record<string, string> | undefined;
}

/** Takes from a pod or a template, in place, what no check reads and what may be secret. */
export function scrubPodSpec(spec: PodSpec, { namespace, labels }: Owner): void {
  const names = (spec.containers ?? []).map((container) => container.name);
  const isCni = CNI_APPS.has(labels?.['k8s-app'] ?? '') || names.some((name) => CNI_CONTAINERS.has(name));
  const isSystem = namespace === 'kube-system' && names.some((name) => SYSTEM_CONTAINERS.has(name));
  const scrub = (container: Container): Container => scrubContainer(container, isCni, isSystem);

  if (spec.containers) spec.containers = spec.containers.map(scrub);
  if (spec.initContainers) spec.initContainers = spec.initContainers.map(scrub);
  if (spec.volumes) {
    spec.volumes = spec.volumes.filter((volume) => volume.emptyDir ?? volume.hostPath ?? volume.persistentVolumeClaim);
  }
}

function scrubContainer(
  { command, args, env, ports, ...rest }: Container,
  isCni: boolean,
  isSystem: boolean,
): Container {
  const kept: Container = rest;
  const hostPorts = ports?.filter((port) => port.hostPort);
  if (hostPorts?.length) kept.ports = hostPorts;
  if (isCni || isSystem) {
    // As one line, since a flag may end `command` and its value begin `args`.
    const line = redactArgs([...(command ?? []), ...(args ?? [])]);
    if (command) kept.command = line.slice(0, command.length);
    if (args) kept.args = line.slice(command?.length ?? 0);
  }
  if (isCni && env) {
    kept.env = env.map((each) => (each.value ? { ...each, value: redactValue(each.name, each.value) } : each));
  }
  return kept;
}
