import { type ClusterConfiguration, extraArgs } from '../../../src/cluster/kubeadm/config.ts';
import { etcdDataDir } from '../../../src/cluster/kubeadm/etcd.ts';
import type { StockFields } from '../../../src/cluster/kubeadm/fields.ts';
import type { Component } from '../../../src/cluster/objects.ts';
import fields from '../facts/stock-fields.json' with { type: 'json' };
import manifests from '../facts/stock-manifests.json' with { type: 'json' };

// What kubeadm would write for a cluster: the tables, with the cluster's own values in place of each {name}.

export interface StockManifest {
  /** `null` allows any value. A flag that is undefined here is not written for this cluster. */
  flags: Record<string, string | null | undefined>;
  mounts: string[];
  resources: Record<string, string>;
}

function filled(text: string, values: Record<string, string | undefined>): string | undefined {
  const [placeholder, name] = /\{(\w+)\}/.exec(text) ?? [];
  if (!placeholder || !name) return text;
  const value = values[name];
  return value ? text.replace(placeholder, () => value) : undefined;
}

function valuesOf(config: ClusterConfiguration): Record<string, string | undefined> {
  const pki = config.certificatesDir?.replace(/\/+$/, '') || '/etc/kubernetes/pki';
  const { podSubnet, serviceSubnet = '10.96.0.0/12', dnsDomain = 'cluster.local' } = config.networking ?? {};
  const { external, local } = config.etcd ?? {};
  const advertised = extraArgs(local).find(({ name }) => name === 'advertise-client-urls')?.value;
  return {
    ...{ pki, podSubnet, serviceSubnet, dnsDomain },
    allocatesCidrs: podSubnet && 'true',
    serviceSubnetIfAllocating: podSubnet && serviceSubnet,
    etcdData: etcdDataDir(config),
    etcdCaFile: external ? external.caFile : `${pki}/etcd/ca.crt`,
    etcdCertFile: external ? external.certFile : `${pki}/apiserver-etcd-client.crt`,
    etcdKeyFile: external ? external.keyFile : `${pki}/apiserver-etcd-client.key`,
    etcdServers: external?.endpoints?.join(',') ?? advertised ?? 'https://127.0.0.1:2379',
  };
}

export function stockManifest(component: Component, config: ClusterConfiguration): StockManifest {
  const { flags, mounts, resources }: StockManifest = manifests.components[component];
  const values = valuesOf(config);
  const { caFile, certFile, keyFile } = (component === 'kube-apiserver' && config.etcd?.external) || {};
  const etcdFolders = [caFile, certFile, keyFile].flatMap((file) => file?.replace(/\/[^/]*$/, '') ?? []);
  return {
    flags: Object.fromEntries(Object.entries(flags).map(([name, text]) => [name, text && filled(text, values)])),
    mounts: [...mounts.flatMap((path) => filled(path, values) ?? []), ...etcdFolders],
    resources,
  };
}

/** The startup probe allows the time that kubeadm's configuration gives the control plane. */
export function staticPodFields(component: Component, startupSeconds: number): StockFields {
  const values = { component, startupFailures: `${Math.ceil(startupSeconds / 10)}` };
  const all = Object.entries<string[]>({ ...fields.common, ...fields.staticPod });
  return Object.fromEntries(all.map(([path, texts]) => [path, texts.flatMap((text) => filled(text, values) ?? [])]));
}
