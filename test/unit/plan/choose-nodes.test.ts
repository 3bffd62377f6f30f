import { describe, expect, test } from 'vitest';
import { cluster, FRESH_HA, planFor } from './clusters.ts';

function labelled() {
  const input = cluster({ cp: '1.33.4/1.33.4', a: '1.32.3', b: '1.32.3', c: '1.32.3' });
  const labels = { a: { pool: 'web', size: '2' }, b: { pool: 'db', size: '10', 'example.com/gpu': '' }, c: {} };
  for (const { metadata } of input.resources.nodes!) Object.assign(metadata.labels!, labels[metadata.name]);
  return input;
}

const nodesAt = (task: string, { steps }) => steps.filter(({ id }) => id.endsWith(`/${task}`)).map(({ node }) => node);
const drained = (request: object) => nodesAt('drain', planFor(labelled(), { to: '1.33.4', ...request }));

describe('--selector', () => {
  test.each([
    ['pool=web', 'a'],
    ['pool == web', 'a'],
    ['pool!=web', 'b c'],
    ['pool', 'a b'],
    ['!pool', 'c'],
    ['pool in (web, db),!example.com/gpu', 'a'],
    ['pool notin (web,cache)', 'b c'],
    ['example.com/gpu=', 'b'],
    ['size>2', 'b'],
    ['size<10', 'a'],
  ])('%s chooses %s', (selector, names) => expect(drained({ selector })).toEqual(names.split(' ')));

  test('narrows --node', () => expect(drained({ nodes: ['c', 'b', 'a'], selector: 'pool' })).toEqual(['b', 'a']));

  test.each(['', ' ', 'pool=web,', 'pool=a=b', 'pool in web', 'pool in (web', 'size>big', '=web', '!pool=web'])(
    'refuses "%s"',
    (selector) => expect(() => drained({ selector })).toThrow(/not valid in a label selector/),
  );

  test('that matches nothing is an error, and never every node', () => {
    expect(() => drained({ selector: 'pool=cache' })).toThrow('No Linux node matches the selector "pool=cache"');
  });
});

describe('--node', () => {
  test('keeps the order given, with the rest of a group after those named', () => {
    expect(drained({ nodes: ['c', 'workers'] })).toEqual(['c', 'a', 'b']);
  });

  test('still moves every control plane before a worker', () => {
    const plan = planFor(cluster(FRESH_HA), { to: '1.33.4', nodes: ['worker', 'cp3', 'cp1', 'cp2'] });
    const order = ['cp3', 'cp1', 'cp2', 'worker'];
    expect([nodesAt('kubeadm', plan), nodesAt('drain', plan)]).toEqual([order, order]);
    expect(plan.nodes.map(({ name }) => name)).toEqual(order);
  });

  test("does not change which control plane takes etcd's snapshot, since a rerun may name another order", () => {
    const plan = planFor(cluster(FRESH_HA), { to: '1.33.4', nodes: ['cp3', 'cp1', 'cp2'] });
    expect(nodesAt('copy-snapshot', plan)).toEqual(['cp2', 'cp3']);
  });
});
