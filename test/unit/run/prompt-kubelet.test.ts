import { afterEach, expect, test, vi } from 'vitest';
import { promptingKubelet } from '../../../src/actions/prompt-kubelet.ts';

afterEach(() => vi.useRealTimers());

test("prompts through an API outage, then removes its mark, and keeps the work's own failure", async () => {
  vi.useFakeTimers();
  const marks: unknown[] = [];
  const request = async (_, path, { body }) => {
    if (path.endsWith('/etcd-cp')) marks.push(body.metadata.annotations['kubeadm-upgrade/prompt']);
    if (marks.length < 3) throw new Error('the connection was refused');
  };
  const work = new Promise((_, reject) => setTimeout(reject, 3500, new Error('kubeadm failed')));
  const ended = expect(promptingKubelet({ request }, 'cp', work)).rejects.toThrow('kubeadm failed');
  await vi.advanceTimersByTimeAsync(60_000);

  await ended;
  expect(marks).toEqual(['1', '2', '3', null]);
});
