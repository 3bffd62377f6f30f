import { expect } from 'vitest';
import { parse } from 'yaml';
import { sh } from '../../../src/base/shell.ts';
import { CRI_SOCKET_ANNOTATION } from '../../../src/cluster/kubeadm/kubelet.ts';
import { APT_KEYRING } from '../../../src/cluster/packages/repositories.ts';
import type { Lab } from '../support/lab.ts';
import { keyLasting } from '../support/packages.ts';
import type { Fault } from './faults.ts';

const MANIFESTS = '/etc/kubernetes/manifests';
const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';
const ROTATING = '/var/lib/kubelet/pki/kubelet-client-current.pem';
const DAY = 86_400;

/** The checksum of each file under these paths, on each node. */
const sums = (lab: Lab, ...paths: string[]) =>
  Promise.all(
    lab.nodes().map(({ name }) => lab.ssh(name, sh`find ${paths} -type f -exec md5sum {} + 2>/dev/null | sort || :`)),
  );

const configuration = async (lab: Lab, name: string, key: string) =>
  parse((await lab.get('-n', 'kube-system', `configmap/${name}`)).data[key]);
const podOf = async (lab: Lab, component: string) => (await lab.get('-n', 'kube-system', `pod/${component}-cp`)).spec;

const API_FLAGS = ['--audit-policy-file=/etc/audit-policy.yaml', '--external-hostname=cp'];
const AUDIT_MOUNT = { name: 'audit', mountPath: '/etc/audit-policy.yaml', readOnly: true };
const API_EDIT = [
  ...API_FLAGS.map((value) => ({ op: 'add', path: '/spec/containers/0/command/-', value })),
  { op: 'add', path: '/spec/containers/0/volumeMounts/-', value: AUDIT_MOUNT },
  { op: 'add', path: '/spec/volumes/-', value: { name: 'audit', hostPath: { path: '/etc/audit.yaml', type: 'File' } } },
];
const SCHEDULER_EDIT = {
  name: 'kube-scheduler',
  env: [{ name: 'GOGC', value: '50' }],
  livenessProbe: { failureThreshold: 20 },
  resources: { limits: { memory: '1Gi' } },
};

const patchManifest = (component: string, type: string, patch: object) =>
  sh`kubectl patch --local -f ${`${MANIFESTS}/${component}.yaml`} --type ${type} -p ${JSON.stringify(patch)} -o yaml >/tmp/edited
    mv /tmp/edited ${`${MANIFESTS}/${component}.yaml`}`;

/** Signs a certificate again, with fewer days to live. */
const shorten = (file: string, key: string, authority: string, days: number) =>
  sh`openssl x509 -x509toreq -copy_extensions copy -in ${file} -key ${key} |
    openssl x509 -req -copy_extensions copy -CA ${authority}.crt -CAkey ${authority}.key -days ${days}`;

/** The faults that are fixed on the nodes, or in what kubeadm reads. worker2 has dnf. */
export const HOST_FAULTS: Fault[] = [
  {
    name: 'hand edits to two manifests, and a stray copy of a third',
    check: 'static-pod-drift',
    mustBeNamed: true,
    async plant(lab) {
      await lab.ssh(
        'cp',
        `echo '{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}' >/etc/audit.yaml
        cp ${MANIFESTS}/kube-controller-manager.yaml{,.bak}
        ${patchManifest('kube-scheduler', 'strategic', { spec: { containers: [SCHEDULER_EDIT] } })}
        ${patchManifest('kube-apiserver', 'json', API_EDIT)}`,
      );
      const isEdited = async () => (await podOf(lab, 'kube-apiserver')).containers[0].command.includes(API_FLAGS[0]);
      await expect.poll(isEdited, { timeout: 150_000, interval: 2000 }).toBe(true);
      await lab.kubectl(
        '-n',
        'kube-system',
        'wait',
        'pod',
        '-l=tier=control-plane',
        '--for=condition=Ready',
        '--timeout=2m',
      );
    },
    state: async (lab) => [
      await sums(lab, MANIFESTS, '/etc/kubernetes/local-patches', '/etc/kubernetes/stray-manifests'),
      (await configuration(lab, 'kubeadm-config', 'ClusterConfiguration')).apiServer ?? {},
    ],
    async afterUpgrade(lab) {
      const [api] = (await podOf(lab, 'kube-apiserver')).containers;
      expect(api.command).toEqual(expect.arrayContaining(API_FLAGS));
      expect(api.volumeMounts).toContainEqual(AUDIT_MOUNT);
      expect((await podOf(lab, 'kube-scheduler')).containers).toMatchObject([SCHEDULER_EDIT]);
    },
  },
  {
    name: "a setting of every kubelet, and one of a worker's",
    check: 'kubelet-config-drift',
    async plant(lab) {
      for (const { name } of lab.nodes()) await lab.ssh(name, `echo 'containerLogMaxFiles: 3' >>${KUBELET_CONFIG}`);
      await lab.ssh('worker', `echo 'maxPods: 50' >>${KUBELET_CONFIG}`);
    },
    state: async (lab) => [
      await sums(lab, '/etc/kubernetes/local-patches'),
      await configuration(lab, 'kubelet-config', 'kubelet'),
    ],
    async afterUpgrade(lab) {
      const { items } = await lab.get('nodes');
      expect(items.map(({ status }) => status.capacity.pods)).toEqual(['110', '50', '110']);
      expect(await lab.ssh('worker2', `cat ${KUBELET_CONFIG}`)).toContain('containerLogMaxFiles: 3');
    },
  },
  {
    name: 'a gate that 1.33 has removed',
    check: 'removed-flags',
    plant: (lab) =>
      lab.ssh('worker', `echo 'KUBELET_EXTRA_ARGS="--feature-gates=AppArmor=true --v=1"' >/etc/default/kubelet`),
    state: (lab) => sums(lab, '/etc/default/kubelet'),
    async afterUpgrade(lab) {
      expect(await lab.ssh('worker', 'ps -ww -o args= -C kubelet')).toContain('--v=1');
    },
  },
  {
    name: "dockershim's socket on record",
    check: 'runtime',
    fixes: /CRI socket/,
    plant: (lab) =>
      lab.kubectl('annotate', '--overwrite', 'node/cp', `${CRI_SOCKET_ANNOTATION}=/var/run/dockershim.sock`),
    state: async (lab) => (await lab.get('node/cp')).metadata.annotations[CRI_SOCKET_ANNOTATION],
  },
  {
    name: 'a retired repository, an expired key and one that soon will be',
    check: 'packages',
    async plant(lab) {
      const [expired, aging] = [await keyLasting(0), await keyLasting(5 * DAY)];
      await lab.ssh(
        'cp',
        `echo 'deb https://apt.kubernetes.io/ kubernetes-xenial main' >/etc/apt/sources.list.d/kubernetes.list`,
      );
      await lab.ssh('worker', sh`gpg --dearmor <<<${expired} >${APT_KEYRING}`);
      await lab.ssh('worker2', sh`echo ${aging} >/tmp/key; rpm -e --allmatches gpg-pubkey; rpm --import /tmp/key`);
    },
    state: async (lab) => [
      await sums(lab, '/etc/apt/sources.list.d', APT_KEYRING, '/etc/pki/rpm-gpg'),
      await lab.ssh('worker2', `rpm -q --qf '%{DESCRIPTION}' gpg-pubkey`),
    ],
  },
  {
    name: "a certificate with five days left, and the kubelet's inside kubelet.conf",
    check: 'certificates',
    mustBeNamed: true,
    plant: (lab) =>
      lab.ssh(
        'cp',
        `cd /etc/kubernetes/pki
        ${shorten('front-proxy-client.crt', 'front-proxy-client.key', 'front-proxy-ca', 5)} >/tmp/short; mv /tmp/short front-proxy-client.crt
        cert=$(${shorten(ROTATING, ROTATING, 'ca', 60)} | base64 -w0)
        key=$(openssl pkey -in ${ROTATING} | base64 -w0)
        sed -i "s#client-certificate: .*#client-certificate-data: $cert#; s#client-key: .*#client-key-data: $key#" ../kubelet.conf`,
      ),
    state: (lab) => sums(lab, '/etc/kubernetes/pki', '/etc/kubernetes/kubelet.conf', '/etc/kubernetes/admin.conf'),
  },
];
