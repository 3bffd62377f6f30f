import { expect, it } from 'vitest';
import { advise } from '../../../preflight/advice.ts';
import { fieldAt, inverseOf, withFields } from '../../../src/cluster/changes.ts';
import { managedBy } from '../../../src/cluster/managers.ts';
import type { EditChange, FieldEdit, HostChange } from '../../../src/model/remedy.ts';

const configEdit = (...fields: FieldEdit[]): EditChange => ({
  type: 'edit',
  resource: 'configMaps',
  namespace: 'kube-system',
  name: 'kubeadm-config',
  key: 'ClusterConfiguration',
  fields,
});
const flag = (name: string) => ['apiServer', 'extraArgs', { name }, 'value'];
const withFlags = (...extraArgs: object[]) => ({ kind: 'C', apiServer: { extraArgs } });
const [a, b] = [
  { name: 'a', value: '1' },
  { name: 'b', value: '2' },
];

it.each([
  ['adds the first item of a list', { kind: 'C' }, { path: flag('a'), to: '1' }, withFlags(a)],
  ['adds an item beside others', withFlags(a), { path: flag('b'), to: '2' }, withFlags(a, b)],
  [
    'changes an item in place',
    withFlags(a, b),
    { path: flag('a'), from: '1', to: '' },
    withFlags({ ...a, value: '' }, b),
  ],
  ['removes a whole item', withFlags(a, b), { path: flag('b').slice(0, 3), from: b }, withFlags(a)],
  [
    'keeps a false value',
    { kind: 'C' },
    { path: ['dns', 'disabled'], to: false },
    { kind: 'C', dns: { disabled: false } },
  ],
])('an edit %s, and its inverse gives the original back', (_name, before, field, after) => {
  expect(withFields(before, [field])).toEqual(after);
  expect(withFields(after, inverseOf(configEdit(field)).fields)).toEqual(before);
});

it('reads no field from a prototype', () => {
  expect(fieldAt({}, ['constructor'])).toBeUndefined();
});

const onHost = (node: string, ...guide: string[]): HostChange => ({
  type: 'host',
  node,
  guide,
  files: [],
  script: { name: 'unused', values: {} },
});

it('derives the advice from the changes, once for nodes that are alike', () => {
  const changes = [configEdit({ path: flag('a'), to: '1' }), onHost('a', 'x'), onHost('b', 'x'), onHost('c', 'y')];
  expect(
    advise(
      'drift',
      { remedy: { title: 'Keep it', changes, managedBy: 'Ansible' }, fix: 'Or not.' },
      { ignore: {} },
    ).fix.split('\n'),
  ).toEqual([
    'Keep it with `upgrade fix drift`, or by hand:',
    '  kubectl -n kube-system edit configmap kubeadm-config',
    '  # Under ClusterConfiguration, merge in:',
    '  # apiServer:',
    '  #   extraArgs:',
    '  #     - name: a',
    '  #       value: "1"',
    'and as root on a and b:',
    '  x',
    'and as root on c:',
    '  y',
    'This is managed by Ansible, which may revert it: make the change there too.',
    'Or not.',
  ]);
});

it('leaves a change that involves a secret to a person', () => {
  const { fix, remedy } = advise(
    'drift',
    { remedy: { title: 'Keep it', changes: [onHost('a', 'echo REDACTED')] }, fix: '' },
    { ignore: {} },
  );
  expect(remedy).toBeUndefined();
  expect(fix).toBe('Keep it, with the real values for REDACTED, as root on a:\n  echo REDACTED');
});

it.each([
  [{}, undefined],
  [{ labels: { 'app.kubernetes.io/managed-by': 'Helm' } }, 'Helm'],
  [{ annotations: { 'meta.helm.sh/release-name': 'web' } }, 'the Helm release web'],
  [
    {
      labels: { 'app.kubernetes.io/managed-by': 'Helm' },
      annotations: { 'argocd.argoproj.io/tracking-id': 'shop:policy/PodDisruptionBudget:shop/web' },
    },
    'the Argo CD application shop',
  ],
  [{ ownerReferences: [{ kind: 'Elasticsearch', name: 'logs' }] }, 'Elasticsearch logs'],
])('names the manager of %j', (metadata, manager) => {
  expect(managedBy({ name: 'web', ...metadata })).toBe(manager);
});
