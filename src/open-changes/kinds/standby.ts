import { script } from '../../base/script.ts';
import { UpgradeError } from '../../base/errors.ts';
import type { Host } from '../../host/host.ts';
import { objects, objectsOnce, unlessForbidden } from '../../kube/objects.ts';
import { waitFor, WaitTimeout } from '../../kube/wait.ts';
import type { ChangeKind } from '../kind.ts';

const WAIT_SECONDS = 300;
const SLICE = { resource: 'endpointSlices', namespace: 'default', name: 'kubeadm-upgrade-standby' } as const;

const isServing = async (host: Host, signal?: AbortSignal): Promise<boolean> =>
  (await host.run(script('restart/is-serving'), { timeoutSeconds: 30, signal })).code === 0;

const serves = ({ node }: Host): string =>
  `A standby API server answers on ${node}. It stops by itself when the node's own API server is ready.`;

/** While it serves, the gates would take its health for that of the node's own API server. */
export const standby: ChangeKind = {
  id: 'standby',
  title: 'a standby API server',
  keptIn: 'node',
  list: async (host) =>
    (await isServing(host)) ? [{ objects: [`Node/${host.node}`], description: serves(host) }] : [],
  async finish(host, { signal, onWait }) {
    const poll = async (): Promise<string | undefined> =>
      (await isServing(host, signal)) ? `the API server on ${host.node} to take over from its standby` : undefined;
    await waitFor(poll, { seconds: WAIT_SECONDS, signal, onWait }).catch((cause: unknown) => {
      if (!(cause instanceof WaitTimeout)) throw cause;
      const advice = 'Fix /etc/kubernetes/manifests/kube-apiserver.yaml there, or run: upgrade rollback';
      throw new UpgradeError(`${serves(host)} ${advice}`, undefined, { cause });
    });
  },
};

/** The standby removes it, unless the node loses power first. It only repeats the API server's address. */
export const standbyAddress: ChangeKind = {
  id: 'standby-address',
  title: "the standby's EndpointSlice",
  keptIn: 'cluster',
  async list(kube, { resume }) {
    const object = `EndpointSlice/${SLICE.namespace}/${SLICE.name}`;
    const description = `${object} keeps the API server's address in the Service kubernetes during a restart.`;
    return (await unlessForbidden(objectsOnce(kube).get(SLICE)))
      ? [{ objects: [object], description, finish: resume }]
      : [];
  },
  async finish(kube, { signal, onWait }) {
    if (await unlessForbidden(objectsOnce(kube).get(SLICE))) await objects({ kube, signal, onWait }).delete(SLICE);
  },
};
