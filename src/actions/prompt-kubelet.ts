/**
 * kubeadm waits for each static pod's mirror in the API. The kubelet updates that only when it syncs the pod: on an
 * event, or else every 60 to 90 s. Events that fall while the API is away are lost, and a change to the mirror is a new one.
 */
import type { Kube } from '../kube/kube.ts';
import { pathOf } from '../kube/objects.ts';
import { pause } from '../kube/retry.ts';
import { PROMPT_MARK } from '../model/marks.ts';

const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const ROUND_MS = 1000;

/** Keeps changing an annotation on the node's control-plane pods while `work` lasts, and then removes it. */
export async function promptingKubelet<Value>(kube: Kube, node: string, work: Promise<Value>): Promise<Value> {
  const ended = new AbortController();
  // It only saves time, so no failure matters: the API is often away, and a pod may be absent.
  const mark = (value: string | null): Promise<unknown> =>
    Promise.allSettled(
      COMPONENTS.map((component) =>
        kube.request('PATCH', pathOf({ resource: 'pods', namespace: 'kube-system', name: `${component}-${node}` }), {
          body: { metadata: { annotations: { [PROMPT_MARK]: value } } },
          timeoutSeconds: 2,
        }),
      ),
    );

  async function prompt(): Promise<void> {
    for (let round = 1; ; round++) {
      await pause(ROUND_MS, ended.signal);
      if (ended.signal.aborted) break;
      await mark(String(round));
    }
    await mark(null);
  }

  const prompting = prompt();
  try {
    return await work;
  } finally {
    ended.abort();
    await prompting;
  }
}
