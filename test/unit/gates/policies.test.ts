import { expect, test } from 'vitest';
import { ApiError } from '../../../src/kube/kube.ts';
import { cluster, open } from './support.ts';

const DENY = { ingress: [{ action: 'Deny' }] };
const summary = async () =>
  (await open().all({ timeoutSeconds: 8 })).find((each) => each.diagnosis)!.diagnosis!.summary;

function addGlobal(spec: object): void {
  cluster.objects.globalnetworkpolicies!.push({ metadata: { name: 'lockdown' }, spec });
}

test.each([
  [true, { order: 100, ...DENY }],
  [true, { order: 0, egress: [{ action: 'Allow' }, { action: 'Deny' }] }],
  [true, { tier: 'security', order: 5000 }],
  [false, { order: 2000, ...DENY }],
  [false, DENY],
  [false, { order: 100, ingress: [{ action: 'Allow' }] }],
])("when all traffic fails, Calico's policy is a suspect (%s): %j", async (isNamed, spec) => {
  addGlobal(spec);
  cluster.isCut = () => true;
  expect(await summary()).toMatch(isNamed ? /GlobalNetworkPolicy lockdown/ : /^No known cause/);
});

test('it is none when only one node is cut off', async () => {
  addGlobal({ order: 100, ...DENY });
  cluster.isCut = (node) => node === 'worker';
  expect(await summary()).toMatch(/^No known cause/);
});

test.each([
  [true, { podSelector: {}, policyTypes: ['Ingress'] }, /^nslookup/],
  [false, { podSelector: {}, policyTypes: ['Ingress'] }, /./],
  [false, { podSelector: {}, policyTypes: ['Egress'] }, /^nslookup/],
  [false, { podSelector: { matchLabels: { app: 'other' } }, policyTypes: ['Ingress'] }, /^nslookup/],
])('a policy in kube-system is a suspect (%s): %j, with %s cut', async (isNamed, spec, cut) => {
  cluster.objects.networkpolicies!.push({ metadata: { name: 'tenants', namespace: 'kube-system' }, spec });
  cluster.isCut = (_, command) => cut.test(command);
  expect(await summary()).toMatch(isNamed ? /NetworkPolicy kube-system\/tenants limits/ : /^No known cause/);
});

test('policies that cannot be read do not hide the failure', async () => {
  cluster.intercept = (_, path) => {
    if (path.includes('projectcalico')) throw new ApiError(404, 'no such kind');
  };
  cluster.isCut = () => true;
  expect(await summary()).toMatch(/^No known cause fits. Traffic fails from/);
});
