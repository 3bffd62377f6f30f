import { expect, onTestFinished, test, vi } from 'vitest';
import { mirroring } from '../../../src/kube/mirror.ts';
import { standIn, status } from './support.ts';

const pod = (name: string, resourceVersion = '1') => ({ metadata: { namespace: 'web', name, resourceVersion } });
const isWatch = ({ url }) => url.searchParams.has('watch');

async function mirrorOf(size: number, answerWatch = () => undefined) {
  const items = Array.from({ length: size }, (_, index) => pod(`pod-${index}`));
  const { kube, asked } = await standIn((each) =>
    isWatch(each) ? answerWatch() : { metadata: { resourceVersion: '7' }, items },
  );
  const end = new AbortController();
  onTestFinished(() => end.abort());
  const { list } = mirroring(kube, end.signal);
  const keep = ({ metadata }) =>
    metadata.name === 'unwanted' ? undefined : `${metadata.name}@${metadata.resourceVersion}`;
  return {
    end,
    read: (options = { mirrorAs: 'names' }) => list('/api/v1/pods', { keep, ...options }),
    lists: () => asked.filter((each) => !isWatch(each)).length,
    watches: () => asked.filter(isWatch),
    watch: (index: number) => vi.waitUntil(() => asked.filter(isWatch)[index], { timeout: 20_000 }),
  };
}

test('a long list is read once, and then follows its changes from watch to watch', async () => {
  const { read, lists, watch } = await mirrorOf(100);
  expect(await read()).toHaveLength(100);
  const first = await watch(0);
  const events = [
    { type: 'MODIFIED', object: pod('pod-0', '8') },
    { type: 'DELETED', object: pod('pod-1', '9') },
    { type: 'ADDED', object: pod('new', '10') },
    { type: 'ADDED', object: pod('unwanted', '11') },
  ];
  first.response.end(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
  const versions = [first, await watch(1)].map(({ url }) => url.searchParams.get('resourceVersion'));
  expect(versions).toEqual(['7', '11']);
  const now = await read();
  expect([now.length, now[0], now[1], now.at(-1)]).toEqual([100, 'pod-0@8', 'pod-2@1', 'new@10']);
  expect(lists()).toBe(1);
});

test.each([
  ['a short list', 99, { mirrorAs: 'names' }],
  ['a list that asks for no mirror', 100, {}],
])('%s is read each time', async (_, size, options) => {
  const { read, lists, watches } = await mirrorOf(size);
  await read(options);
  await read(options);
  expect([lists(), watches().length]).toEqual([2, 0]);
});

test.each([
  ['is refused', status(403)],
  ['has lost its place', `${JSON.stringify({ type: 'ERROR', object: status(410) })}\n`],
])('after a watch that %s, the list is read again', async (_, answer) => {
  const { read, lists } = await mirrorOf(100, () => answer);
  // The clock is stopped, so that age cannot be the reason.
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  for (let reads = 0; reads < 1000 && lists() < 2; reads++)
    await read().then(() => new Promise((go) => setTimeout(go, 10)));
  expect(lists()).toBe(2);
});

test('a watch that has fallen silent is not believed', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const { read, lists } = await mirrorOf(100);
  await read();
  vi.setSystemTime(Date.now() + 9000);
  await read();
  expect(lists()).toBe(1);
  vi.setSystemTime(Date.now() + 1);
  await read();
  expect(lists()).toBe(2);
});

test('a reader that follows a step gets the changes from before it, without a new list', async () => {
  const { read, lists, watch } = await mirrorOf(100);
  await read();
  const { response } = await watch(0);
  const reading = read({ mirrorAs: 'names', mirrorSince: Date.now() + 1 });
  response.end(`${JSON.stringify({ type: 'MODIFIED', object: pod('pod-0', '8') })}\n`);
  expect([(await reading)[0], lists()]).toEqual(['pod-0@8', 1]);
});

test('the end of the run closes the watch', async () => {
  const { read, watch, end } = await mirrorOf(100);
  await read();
  const { request } = await watch(0);
  end.abort();
  await expect.poll(() => request.socket.destroyed).toBe(true);
});
