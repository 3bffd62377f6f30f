import type { Kube } from '../../../src/kube/kube.ts';
import { GHOST, statusOf, type Family, type Place } from './eviction-cases.ts';

const HASH = 'abc12';
const containers = [{ name: 'main', image: 'example.test/never-pulled' }];

const isLive = (state: string) => !['Succeeded', 'Failed', 'Terminating'].includes(state);

interface Created {
  apiVersion: string;
  kind: string;
  metadata: { name: string; uid: string };
}

const ownedBy = (owner?: Created) =>
  owner && [
    {
      apiVersion: owner.apiVersion,
      kind: owner.kind,
      name: owner.metadata.name,
      uid: owner.metadata.uid,
      controller: true,
    },
  ];

/** Keeps a Node with no kubelet Ready, or its pods would be marked unready. Returns the function that stops. */
export async function haunt(kube: Kube): Promise<() => void> {
  const spec = { taints: [{ key: 'example.test/ghost', effect: 'NoSchedule' }] };
  await kube.request('POST', '/api/v1/nodes', { body: { metadata: { name: GHOST }, spec } });
  const beat = () => {
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }];
    return kube.request('PATCH', `/api/v1/nodes/${GHOST}/status`, { body: { status: { conditions } } });
  };
  await beat();
  const timer = setInterval(() => void beat().catch(() => undefined), 5_000);
  return () => clearInterval(timer);
}

/** A real owner that can make no pods of its own, as their service account does not exist. */
async function createOwner(kube: Kube, namespace: string, name: string, { owner, short, states }: Family) {
  const post = (path: string, body: object) =>
    kube.request<Created>('POST', path.replace('*', `namespaces/${namespace}`), { body });
  const specFor = (labels: object) => ({
    replicas: states.filter((each) => owner !== 'ReplicaSet' || isLive(each)).length + short,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers, serviceAccountName: 'absent' } },
  });
  const [metadata, spec] = [{ name }, specFor({ family: name })];
  switch (owner) {
    case 'none':
      return undefined;
    case 'ReplicaSet':
      return post('/apis/apps/v1/*/replicasets', { metadata, spec });
    case 'StatefulSet':
      return post('/apis/apps/v1/*/statefulsets', {
        metadata,
        spec: { ...spec, serviceName: name, updateStrategy: { type: 'OnDelete' } },
      });
    case 'Job':
      return post('/apis/batch/v1/*/jobs', {
        metadata,
        spec: { managedBy: 'example.test/nobody', template: { spec: { containers, restartPolicy: 'Never' } } },
      });
    case 'Deployment': {
      const deployment = await post('/apis/apps/v1/*/deployments', { metadata, spec: { ...spec, paused: true } });
      const labels = { family: name, 'pod-template-hash': HASH };
      return post('/apis/apps/v1/*/replicasets', {
        metadata: { name: `${name}-${HASH}`, labels, ownerReferences: ownedBy(deployment) },
        spec: specFor(labels),
      });
    }
  }
}

export async function createGroup(kube: Kube, { namespace, group }: Place, families: Family[]): Promise<void> {
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  for (const [number, family] of families.entries()) {
    const familyName = `${group}-${'ab'[number]}`;
    const owner = await createOwner(kube, namespace, familyName, family);
    for (const [index, state] of family.states.entries()) {
      const name = `${familyName}-${index}`;
      const labels = {
        group,
        family: familyName,
        'pod-template-hash': HASH,
        ...(index % 2 === 1 && { second: 'yes' }),
      };
      const spec = {
        nodeName: GHOST,
        serviceAccountName: 'ghost',
        containers,
        tolerations: [{ operator: 'Exists', effect: 'NoExecute' }],
      };
      // One that is not to stay live joins its owner last, or a ReplicaSet would delete it as one too many.
      const joined = { labels, ownerReferences: ownedBy(owner) };
      await kube.request('POST', pods, { body: { metadata: { name, ...(isLive(state) && joined) }, spec } });
      await kube.request('PATCH', `${pods}/${name}/status`, { body: { status: statusOf(state) } });
      if (state === 'Terminating') await kube.request('DELETE', `${pods}/${name}`);
      if (!isLive(state)) await kube.request('PATCH', `${pods}/${name}`, { body: { metadata: joined } });
    }
  }
}
