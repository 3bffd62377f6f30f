import { describe, expect, it } from 'vitest';
import { forecastDrains } from '../../../src/forecast/forecast.ts';
import { orderWorkers } from '../../../src/cluster/node-versions.ts';
import { mayJoin } from '../../../src/forecast/window.ts';
import { CORDON_MARK } from '../../../src/model/marks.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import { budget, deployment, node, pod, replicas } from '../../support/index.ts';

const consent = { deleteEmptyDirData: false, force: false };
const nodes = (...names: string[]) => names.map((name) => node(name));
const asking = (cpu: string) => ({ containers: [{ name: 'c', resources: { requests: { cpu } } }] });
const ourCordon = { annotations: { [CORDON_MARK]: 'true' }, spec: { unschedulable: true } };
const inZone = (name: string, zone: string) => node(name, { labels: { 'topology.kubernetes.io/zone': zone } });
const one = [budget('web', { maxUnavailable: 1 })];

const outcomes = (resources: Resources, order: string[], given = consent) =>
  forecastDrains(resources, order, given).map(({ fates }) => fates.map((fate) => fate.obstacle?.cause ?? fate.outcome));

describe('forecastDrains', () => {
  it('lets pods go in turn under a budget of one', () => {
    const pods = replicas('web', ['a', 'a', 'a']);
    expect(outcomes({ nodes: nodes('a', 'b'), pods, budgets: one }, ['a'])).toEqual([['evicted', 'waits', 'waits']]);
  });

  it('carries moved pods forward, and returns each node to service', () => {
    const forecasts = forecastDrains(
      { nodes: nodes('a', 'b'), pods: replicas('web', ['a', 'b']), budgets: one },
      ['a', 'b'],
      consent,
    );
    expect(forecasts.map(({ moves }) => moves)).toEqual([['default/web-0'], ['default/web-1', 'default/web-0']]);
  });

  it('stalls where the first replacement fits nowhere', () => {
    expect(outcomes({ nodes: nodes('a'), pods: replicas('web', ['a', 'a']), budgets: one }, ['a'])).toEqual([
      ['evicted', 'no-room'],
    ]);
  });

  it('drains a single node whose one-replica budget allows the one eviction', () => {
    const [forecast] = forecastDrains(
      { nodes: nodes('a'), pods: replicas('web', ['a']), budgets: one },
      ['a'],
      consent,
    );
    expect(forecast!.fates).toMatchObject([{ outcome: 'evicted', unschedulable: 'there is no other node' }]);
  });

  it('sees that a bare pod, once evicted, spends its budget for good', () => {
    const pods = ['a', 'b'].map((on) => pod(`web-${on}`, { node: on, labels: { app: 'web' } }));
    const resources = { nodes: nodes('a', 'b'), pods, budgets: [budget('web', { minAvailable: 1 })] };
    expect(outcomes(resources, ['a', 'b'], { ...consent, force: true })).toEqual([['evicted'], ['not-replaced']]);
    expect(outcomes(resources, ['a'])).toEqual([['never']]);
  });

  it("is not blocked by a Pending pod that waits for our cordon, but is for the user's", () => {
    const spec = asking('1500m');
    const pods = [
      ...replicas('web', ['b'], { spec }),
      { ...replicas('web', [undefined, undefined], { phase: 'Pending', spec })[1]! },
    ];
    const budgets = [budget('web', { maxUnavailable: 1 }, { expectedPods: 2, desiredHealthy: 1, currentHealthy: 1 })];
    const withA = (options: object) => ({ nodes: [node('a', options), node('b')], pods, budgets });
    expect(outcomes(withA(ourCordon), ['a', 'b'])).toEqual([['evicted'], ['evicted']]);
    expect(outcomes(withA({ spec: { unschedulable: true } }), ['b'])).toEqual([['unhealthy']]);
  });

  it('shares its answer for the same question only', () => {
    const resources = { nodes: nodes('a'), pods: [pod('bare', { node: 'a' })] };
    expect(forecastDrains(resources, ['a'], consent)).toBe(forecastDrains(resources, ['a'], { ...consent }));
    expect(forecastDrains(resources, ['a'], { ...consent, force: true })[0]!.moves).toEqual(['default/bare']);
  });
});

describe('whether a replacement fits on the other node', () => {
  const required = (value: unknown) => ({ requiredDuringSchedulingIgnoredDuringExecution: value });
  const term = (app: string, more = {}) =>
    required([{ topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app } }, ...more }]);
  const named = (name: string) => ({
    nodeSelectorTerms: [{ matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [name] }] }],
  });
  const taint = (effect: string) => ({ spec: { taints: [{ key: 'gpu', value: 'yes', effect }] } });
  const port = (protocol?: string) => ({ containers: [{ name: 'c', ports: [{ hostPort: 80, protocol }] }] });
  const claim = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };

  // The evicted pod's spec, the other node, the spec of that node's pod (labelled app: db), and the refusal.
  it.each<[object, object, object, string | undefined]>([
    [asking('1'), {}, asking('1'), undefined],
    [asking('1001m'), {}, asking('1'), 'too little cpu'],
    [{ ...asking('2'), priority: 10 }, {}, asking('1'), undefined],
    [{}, { status: { allocatable: { pods: '1' } } }, {}, 'too many pods'],
    [{}, taint('NoSchedule'), {}, 'the taint gpu'],
    [{}, taint('PreferNoSchedule'), {}, undefined],
    [{ tolerations: [{ key: 'gpu', value: 'yes' }] }, taint('NoExecute'), {}, undefined],
    [{ tolerations: [{ key: 'gpu', value: 'no' }] }, taint('NoSchedule'), {}, 'the taint gpu'],
    [{}, { ready: false }, {}, 'not Ready'],
    [{}, { spec: { unschedulable: true } }, {}, 'cordoned'],
    [{}, { ...ourCordon, ready: false }, {}, undefined],
    [{ tolerations: [{ operator: 'Exists' }] }, { spec: { unschedulable: true } }, {}, undefined],
    [{ nodeSelector: { 'kubernetes.io/hostname': 'a' } }, {}, {}, 'its nodeSelector'],
    [{ affinity: { nodeAffinity: required(named('a')) } }, {}, {}, 'its node affinity'],
    [{ affinity: { nodeAffinity: required(named('b')) } }, {}, {}, undefined],
    [{ affinity: { podAntiAffinity: term('db') } }, {}, {}, 'its pod anti-affinity'],
    [{ affinity: { podAntiAffinity: term('db', { namespaces: ['other'] }) } }, {}, {}, undefined],
    [{ affinity: { podAntiAffinity: term('web') } }, {}, {}, undefined],
    [{}, {}, { affinity: { podAntiAffinity: term('web') } }, "another pod's anti-affinity"],
    [{ affinity: { podAffinity: term('db') } }, {}, {}, undefined],
    [{ affinity: { podAffinity: term('web') } }, {}, {}, undefined],
    [{ affinity: { podAffinity: term('web', { topologyKey: 'zone' }) } }, {}, {}, 'its pod affinity'],
    [{ affinity: { podAffinity: term('cache') } }, {}, {}, 'its pod affinity'],
    [port(), {}, port('TCP'), 'host port 80/TCP is taken'],
    [port(), {}, port('UDP'), undefined],
    [claim, {}, {}, 'its volume cannot be used there'],
  ])('%j on %j beside %j: %s', (spec, other, neighbour, refusal) => {
    const resources = {
      nodes: [node('a'), node('b', other)],
      pods: [...replicas('web', ['a'], { spec }), ...replicas('db', ['b'], { spec: neighbour })],
      persistentVolumes: [
        {
          metadata: { name: 'pv' },
          spec: { claimRef: { namespace: 'default', name: 'data' }, nodeAffinity: { required: named('a') } },
        },
      ],
    };
    expect(forecastDrains(resources, ['a'], consent)[0]!.fates[0]!.unschedulable).toBe(refusal);
  });

  it('finds room on a node that an earlier drain emptied, after a search that failed', () => {
    const pods = [
      ...replicas('big', ['a', 'c'], { spec: asking('2') }),
      ...replicas('small', ['b', 'd'], { spec: asking('1') }),
    ];
    const forecasts = forecastDrains({ nodes: nodes('a', 'b', 'c', 'd'), pods }, ['a', 'b', 'c'], consent);
    expect(forecasts.map(({ fates }) => fates[0]!.unschedulable)).toEqual(['too little cpu', undefined, undefined]);
  });

  it('sends a pod whose template names its node straight back', () => {
    const deployments = [deployment('web', { replicas: 2, podSpec: { nodeName: 'a' } })];
    const resources = { nodes: nodes('a', 'b'), pods: replicas('web', ['a', 'a']), budgets: one, deployments };
    expect(outcomes(resources, ['a', 'b'])).toEqual([['evicted', 'waits'], []]);
  });
});

describe('the parallel window', () => {
  const reason = (resources: Resources, inFlight = ['a']) => {
    const admission = mayJoin({ nodes: nodes('a', 'b', 'c'), ...resources }, inFlight, 'b', consent);
    return admission.ok ? 'ok' : admission.reason;
  };
  const dns = (on: string[], ready = true) =>
    replicas(`kube-system/dns${on.join('')}`, on, { ready, labels: { 'k8s-app': 'kube-dns' } });

  it('orders workers by zone, then naturally', () => {
    const ordered = orderWorkers([inZone('w10', 'x'), inZone('w1', 'y'), inZone('w2', 'x')]);
    expect(ordered.map(({ metadata }) => metadata.name)).toEqual(['w2', 'w10', 'w1']);
  });

  it('takes nodes together where the budget only makes them wait', () => {
    expect(reason({ pods: replicas('web', ['a', 'b', 'c']), budgets: one })).toBe('ok');
  });

  it('counts on the starting replacements of a node in flight, but not on crashing ones', () => {
    const withState = (waiting: string) => {
      const status = { containerStatuses: [{ name: 'c', state: { waiting: { reason: waiting } } }] };
      const pods = [...replicas('web', ['b']), replicas('web', ['c', 'c'], { ready: false, status })[1]!];
      return reason({ nodes: [node('a', ourCordon), ...nodes('b', 'c')], pods, budgets: one });
    };
    expect(withState('ContainerCreating')).toBe('ok');
    expect(withState('CrashLoopBackOff')).toContain('web-1 is CrashLoopBackOff');
  });

  it('refuses where the pods fit elsewhere only one node at a time', () => {
    const pods = replicas('web', ['a', 'b'], { spec: asking('1500m') });
    expect(reason({ pods })).toContain('would fit on no other node');
    expect(reason({ pods }, [])).toBe('ok');
  });

  it('stays in one zone', () => {
    expect(reason({ nodes: [inZone('a', 'x'), inZone('b', 'y')] })).toContain('another zone');
    expect(reason({ nodes: [inZone('a', 'x'), inZone('b', 'x'), inZone('c', 'y')] })).toBe('ok');
  });

  it('always leaves a Ready CoreDNS pod', () => {
    expect(reason({ pods: dns(['a', 'b']) })).toContain('CoreDNS');
    expect(reason({ pods: [...dns(['b']), ...dns(['c'], false)] })).toContain('CoreDNS');
    expect(reason({ pods: dns(['b', 'c']) })).toBe('ok');
  });

  it('always leaves a route reflector', () => {
    const annotations = { 'projectcalico.org/RouteReflectorClusterID': '244.0.0.1' };
    const reflectors = (...names: string[]) =>
      ['a', 'b', 'c'].map((name) => node(name, names.includes(name) ? { annotations } : {}));
    expect(reason({ nodes: reflectors('a', 'b') })).toContain('route reflector');
    expect(reason({ nodes: reflectors('a', 'b', 'c') })).toBe('ok');
  });
});
