import { createHash } from 'node:crypto';

// Objects with the fields, and so the weight, that a running cluster gives them.

export interface Written {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; [field: string]: unknown };
  spec: object;
  status: object;
}

interface App {
  name: string;
  namespace: string;
}

const TIME = '2026-01-15T12:00:00Z';

const hash = (text: string): string => createHash('sha256').update(text).digest('hex');
const uid = (text: string): string => hash(text).replace(/(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
const address = (network: number, index: number): string =>
  `10.${network + (index >> 16)}.${(index >> 8) & 255}.${index & 255}`;
const stored = (name: string) => ({ name, uid: uid(name), creationTimestamp: TIME });

export function nodeOf(name: string, index: number): Written {
  const condition = (type: string, status: string) => ({
    type,
    status,
    reason: `Kubelet${type}`,
    message: `the kubelet reports ${type} as ${status}`,
    lastHeartbeatTime: TIME,
    lastTransitionTime: TIME,
  });
  const capacity = { cpu: '32', memory: '131900000Ki', pods: '110', 'ephemeral-storage': '203056560Ki' };
  const labels = {
    'kubernetes.io/arch': 'amd64',
    'kubernetes.io/hostname': name,
    'kubernetes.io/os': 'linux',
    'topology.kubernetes.io/zone': `zone-${index % 3}`,
    ...(index === 0 && { 'node-role.kubernetes.io/control-plane': '' }),
  };
  const annotations = { 'kubeadm.alpha.kubernetes.io/cri-socket': 'unix:///run/containerd/containerd.sock' };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { ...stored(name), labels, annotations },
    spec: { podCIDR: `${address(128, index * 256)}/24` },
    status: {
      addresses: [
        { type: 'InternalIP', address: address(0, index + 1) },
        { type: 'Hostname', address: name },
      ],
      allocatable: capacity,
      capacity,
      conditions: [
        ...['MemoryPressure', 'DiskPressure', 'PIDPressure'].map((type) => condition(type, 'False')),
        condition('Ready', 'True'),
      ],
      images: Array.from({ length: 30 }, (_, image) => ({
        names: [`registry.example/app-${image}@sha256:${hash(`${image}`)}`, `registry.example/app-${image}:1.4.2`],
        sizeBytes: 81_000_000 + image,
      })),
      nodeInfo: {
        architecture: 'amd64',
        bootID: uid(`boot ${name}`),
        containerRuntimeVersion: 'containerd://1.7.24',
        kernelVersion: '6.8.0-51-generic',
        kubeletVersion: 'v1.32.3',
        machineID: hash(name).slice(0, 32),
        operatingSystem: 'linux',
        osImage: 'Ubuntu 24.04.1 LTS',
      },
    },
  };
}

export function podOf(app: App, nodeName: string, index: number): Written {
  const revision = hash(app.name).slice(0, 10);
  const replicaSet = `${app.name}-${revision}`;
  const name = `${replicaSet}-${index.toString(36).padStart(5, 'x')}`;
  const image = `registry.example/${app.name}:1.4.2`;
  const podIP = address(128, index);
  const token = `kube-api-access-${hash(name).slice(0, 5)}`;
  const volumeMounts = [
    { name: 'config', mountPath: '/etc/app', readOnly: true },
    { name: token, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount', readOnly: true },
  ];
  const probe = (path: string) => ({
    httpGet: { path, port: 8080, scheme: 'HTTP' },
    ...{ failureThreshold: 3, periodSeconds: 10, successThreshold: 1, timeoutSeconds: 1 },
  });
  const container = {
    name: 'app',
    image,
    imagePullPolicy: 'IfNotPresent',
    args: ['--listen=:8080', '--config=/etc/app/config.yaml'],
    env: ['DATABASE', 'CACHE', 'QUEUE', 'TRACES', 'SEARCH', 'MAIL'].map((service) => ({
      name: `${service}_URL`,
      value: `tcp://${service.toLowerCase()}.${app.namespace}.svc.cluster.local`,
    })),
    ports: [{ name: 'http', containerPort: 8080, protocol: 'TCP' }],
    resources: { requests: { cpu: '250m', memory: '512Mi' }, limits: { memory: '1Gi' } },
    livenessProbe: probe('/healthz'),
    readinessProbe: probe('/ready'),
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
    volumeMounts,
  };
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
    { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
    {
      downwardAPI: { items: [{ path: 'namespace', fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.namespace' } }] },
    },
  ];
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: replicaSet, uid: uid(replicaSet), controller: true };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      ...stored(name),
      namespace: app.namespace,
      generateName: `${replicaSet}-`,
      labels: { app: app.name, team: app.namespace, 'pod-template-hash': revision },
      annotations: { 'cni.projectcalico.org/containerID': hash(podIP), 'cni.projectcalico.org/podIP': `${podIP}/32` },
      ownerReferences: [{ ...owner, blockOwnerDeletion: true }],
    },
    spec: {
      nodeName,
      containers: [container],
      dnsPolicy: 'ClusterFirst',
      enableServiceLinks: true,
      preemptionPolicy: 'PreemptLowerPriority',
      priority: 0,
      restartPolicy: 'Always',
      schedulerName: 'default-scheduler',
      serviceAccountName: 'default',
      terminationGracePeriodSeconds: 30,
      tolerations: ['not-ready', 'unreachable'].map((taint) => ({
        key: `node.kubernetes.io/${taint}`,
        ...{ operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 },
      })),
      volumes: [
        { name: 'config', configMap: { name: app.name, defaultMode: 420 } },
        { name: token, projected: { defaultMode: 420, sources } },
      ],
    },
    status: {
      phase: 'Running',
      conditions: ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(
        (type) => ({ type, status: 'True', lastProbeTime: null, lastTransitionTime: TIME }),
      ),
      containerStatuses: [
        {
          name: 'app',
          image,
          imageID: `registry.example/${app.name}@sha256:${hash(image)}`,
          containerID: `containerd://${hash(name)}`,
          ...{ ready: true, started: true, restartCount: 0, lastState: {}, state: { running: { startedAt: TIME } } },
          volumeMounts,
        },
      ],
      podIP,
      podIPs: [{ ip: podIP }],
      qosClass: 'Burstable',
      startTime: TIME,
    },
  };
}

export function budgetOf({ name, namespace }: App, replicas: number): Written {
  return {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { ...stored(name), namespace, generation: 1 },
    spec: { maxUnavailable: 1, selector: { matchLabels: { app: name } } },
    status: {
      observedGeneration: 1,
      expectedPods: replicas,
      currentHealthy: replicas,
      desiredHealthy: replicas - 1,
      disruptionsAllowed: 1,
    },
  };
}
