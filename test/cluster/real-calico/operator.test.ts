import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { $ } from 'zx';
import { running } from '../../lab/layout.ts';
import { keepWriting } from '../support/api-clients.ts';
import { deployWorkload, expectExit, expectNoTraces, standbysIn } from '../support/expectations.ts';
import { findings } from '../support/gates.ts';
import { BUSYBOX_IMAGE, useLab } from '../support/lab.ts';
import { findReleases, operatorImages, type Release, type Releases } from './releases.ts';

// The tests follow one cluster: Calico 3.31 from the operator, with Typha, its API server, and BGP with no encapsulation.

const [SUBNET, NEW_RANGE] = ['192.168.0.0/17', '10.50.0.0/16'];
const STORED = 'globalnetworkpolicies.crd.projectcalico.org,networkpolicies.crd.projectcalico.org';
const SLOWLY = { timeout: 180_000, interval: 2000 };

const named = (apiVersion: string, kind: string, name: string, spec: object) => ({
  ...{ apiVersion, kind, metadata: { name }, spec },
});

const INSTALLATION = [
  // Felix must not call home, or use BPF, which belongs to the kernel that the nodes share with the machine.
  named('crd.projectcalico.org/v1', 'FelixConfiguration', 'default', {
    usageReportingEnabled: false,
    xdpEnabled: false,
  }),
  named('operator.tigera.io/v1', 'Installation', 'default', {
    ...{ flexVolumePath: 'None', kubeletVolumePluginPath: 'None', controlPlaneReplicas: 1 },
    calicoNetwork: { bgp: 'Enabled', ipPools: [{ cidr: '192.168.0.0/16', encapsulation: 'None' }] },
  }),
  named('operator.tigera.io/v1', 'APIServer', 'default', {}),
];

const POLICIES = [
  named('projectcalico.org/v3', 'GlobalNetworkPolicy', 'no-guests', {
    ...{ order: 1, selector: "app == 'web'" },
    ingress: [{ action: 'Deny', source: { selector: "role == 'guest'" } }],
  }),
  named('projectcalico.org/v3', 'NetworkPolicy', 'web', {
    ...{ order: 2, selector: "app == 'web'" },
    ingress: [{ action: 'Allow', source: { selector: 'has(role)' } }],
  }),
];

/** A pod on the control plane that keeps asking the web Service, on the worker. */
function client(role: string): object {
  const loop = 'while :; do timeout 2 wget -qO- http://$WEB_SERVICE_HOST 2>/dev/null || echo lost; sleep 0.3; done';
  const containers = [{ name: 'client', image: BUSYBOX_IMAGE, command: ['sh', '-c', loop] }];
  const spec = { nodeName: 'cp', terminationGracePeriodSeconds: 0, containers };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name: role, labels: { role } }, spec };
}

function define({ folder, older, newer }: Releases, images: string[]): void {
  const cni = join(older.manifests, 'tigera-operator.yaml');
  const lab = useLab({ images, cni, podSubnet: SUBNET, staysUnready: true });
  const move = ['apply', '--yes', '--to', '1.32.3', '--with', `calico=${newer.version}`, '--calico-manifests', folder];

  const statusOf = async (name: string): Promise<string> => {
    const path = 'jsonpath={.status.conditions[?(@.status=="True")].type}';
    return lab.kubectl('get', 'tigerastatus', name, '--ignore-not-found', '-o', path);
  };
  const routesFromBgp = () => lab.ssh('cp', 'ip -4 route show proto bird');
  const policyNames = async () =>
    (await lab.get(STORED, '-A')).items.map(({ metadata }) => metadata.name as string).toSorted();

  async function expectRunning({ version }: Release): Promise<void> {
    const pods = (await lab.get('pods', '-n', 'calico-system')).items.filter((pod) => !pod.metadata.deletionTimestamp);
    expect
      .soft(pods.map(({ spec }) => spec.containers[0].image.split('/').at(-1)).toSorted())
      .toEqual(['apiserver', 'kube-controllers', 'node', 'node', 'typha'].map((part) => `${part}:v${version}`));
    // The API server finds a policy only under the name that its own release stores.
    await lab.kubectl(
      'annotate',
      '--overwrite',
      'globalnetworkpolicies.projectcalico.org/no-guests',
      `seen=${version}`,
    );
  }

  /** Runs the CLI while one client is allowed and another is denied. */
  async function underPolicies(args: string[]) {
    await lab.apply(['member', 'guest'].map(client));
    await lab.kubectl('wait', '--for=condition=Ready', 'pod/member', 'pod/guest', '--timeout=2m');
    const ended = await lab.upgrade(args);
    const [member, guest] = await Promise.all(
      ['member', 'guest'].map(async (pod) => (await lab.kubectl('logs', pod)).split('\n')),
    );
    await lab.kubectl('delete', 'pod/member', 'pod/guest');
    const lost = member!.filter((answer) => answer !== 'ok').length;
    console.log(ended.output, { allowed: member!.length, lost, denied: guest!.length });
    expect.soft(new Set(guest)).toEqual(new Set(['lost']));
    expect.soft(lost).toBeLessThan(member!.length / 20);
    return ended;
  }

  test('cni-not-ready: the operator refuses its pool, and the printed command brings the network up', async () => {
    // The operator creates the CRDs.
    await expect
      .poll(() => lab.kubectl('get', 'crds', '-o', 'name'), SLOWLY)
      .toMatch(/^(?=.*apiservers)(?=.*felix)(?=.*installations)/s);
    await lab.kubectl('wait', '--for=condition=Established', 'crds', '--all');
    await lab.apply(INSTALLATION);
    await expect.poll(() => lab.kubectl('get', 'tigerastatus', '-o', 'json'), SLOWLY).toContain('is not within');
    await lab.kubectl('taint', 'node', 'worker', 'node.kubernetes.io/not-ready-');

    const finding = (await findings(lab)).find(({ check }) => check === 'cni-ready')!;
    console.log(finding);
    expect.soft(finding).toMatchObject({ severity: 'blocker', nodes: ['cp', 'worker'] });
    expect.soft(finding.evidence.join('\n')).toMatch(/not within the platform.*outside kubeadm's podSubnet/s);
    expect.soft(finding.fix).toContain('upgrade fix cidr-overlap');
    await $({
      env: { ...process.env, KUBECONFIG: lab.kubeconfig },
    })`sh -c ${/kubectl patch .*/.exec(finding.fix!)![0]}`;
    for (const name of ['calico', 'apiserver']) await expect.poll(() => statusOf(name), SLOWLY).toBe('Available');
  });

  test('fix cidr-overlap moves the pool, and the operator owns the new one', async () => {
    await deployWorkload(lab, { replicas: 2, budget: 1 });
    await lab.apply(POLICIES);
    await expect.poll(routesFromBgp, SLOWLY).toMatch(/^192\.168\.\S+ via 192\.168\.72\.131 /m);
    const fixed = await lab.upgrade(['fix', 'cidr-overlap', '--yes', '--pod-range', NEW_RANGE]);
    console.log(expectExit(fixed, 0).output);
    expect
      .soft((await lab.get('ippools.projectcalico.org')).items)
      .toMatchObject([
        { metadata: { labels: { 'app.kubernetes.io/managed-by': 'tigera-operator' } }, spec: { cidr: NEW_RANGE } },
      ]);
    expect.soft(await statusOf('ippools')).toBe('Available');
    expect.soft(await routesFromBgp()).toMatch(/^10\.50\.\S+ via 192\.168\.72\.131 /m);
    for (const { name } of lab.nodes())
      expect.soft(await lab.ssh(name, 'ip -4 route')).not.toMatch(/192\.168\.(?!72\.)/);
    // The lab's containerd is old, and its one worker has all the pods.
    const expected = ['runtime', 'drain-capacity', 'service-outage'];
    expect
      .soft((await findings(lab)).filter(({ check, severity }) => !expected.includes(check) && severity !== 'info'))
      .toEqual([]);
  });

  test("a put-back restores the release and the policies' names, and removes the new operator's policies", async () => {
    const before = await policyNames();
    // This gate records what it sees, and fails for as long as the new controllers run.
    const run = `kubectl get ${STORED} -A -o name >>seen
      kubectl -n calico-system get deployment calico-kube-controllers -o wide | grep ${older.version}`;
    const config = running('operator.yaml');
    writeFileSync(config, stringify({ gates: [{ name: 'old-controllers', run, timeout: '10s' }] }));
    const { output } = expectExit(await underPolicies([...move, '--config', config, '--gate-timeout', '60s']), 4);
    expect.soft(output).toMatch(/old-controllers: exit code 1[^]*is back, and the gates pass again/);
    const seen = await $`cat ${running('seen')}`.text();
    for (const name of ['/no-guests', '/calico-system.default-deny']) expect.soft(seen).toContain(name);
    expect.soft(await policyNames()).toEqual(before);
    await expectRunning(older);
  });

  test('--with calico moves every part, with the policies in force', async () => {
    expectExit(await underPolicies(move), 0);
    await expect.poll(policyNames, SLOWLY).toEqual(expect.arrayContaining(['no-guests', 'web']));
    await expectRunning(newer);
    await expectNoTraces(lab);
  });

  test("the control plane moves by a minor beside Calico's rules, and no write fails", async () => {
    const stopWriting = keepWriting();
    const ended = await lab.upgrade(['apply', '--yes', '--to', '1.33.4', '--node', 'cp', '-o', 'json']);
    const { failed, sent, slowestSeconds } = await stopWriting();
    console.log({ sent, slowestSeconds });
    expect.soft(standbysIn(expectExit(ended, 0).stdout)).toBe(2);
    expect.soft(failed).toEqual([]);
    expect(await lab.ssh('cp', 'nft list tables')).not.toContain('kubeadm_upgrade');
  });
}

describe("Calico's operator", () => {
  const releases = process.env.CALICO_RELEASES ? findReleases(process.env.CALICO_RELEASES) : undefined;
  const both = releases ? [releases.older, releases.newer] : [];
  const fits = both.map(({ version }) => version.slice(0, 4)).join() === '3.31,3.32' && both.every(operatorImages);
  if (!releases || !fits)
    return test.skip(
      'needs 3.31 and 3.32 in CALICO_RELEASES, with the images of the operator, Typha and the API server',
    );
  define(
    releases,
    both.flatMap((release) => [...release.images, ...operatorImages(release)!]),
  );
});
