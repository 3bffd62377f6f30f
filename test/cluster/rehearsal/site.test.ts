import { retry } from 'zx';
import { beforeAll, describe, expect, test } from 'vitest';
import type { Finding } from '../../../src/model/finding.ts';
import { REHEARSAL_DIR, type RehearsalResult } from '../../../src/model/rehearsal.ts';
import { useLab } from '../support/lab.ts';
import { observeApi } from '../support/observe.ts';
import { type Fault, FAULTS } from './faults.ts';
import { furnish, PATCHES } from './site.ts';

const lab = useLab({ planes: 1, workers: 0 });
beforeAll(furnish);

const args = (command: string, to = '1.33') => [command, '--to', to, '--patches', PATCHES, '--output', 'json'];

async function rehearse(to?: string) {
  const { code, stdout, output } = await lab.upgrade(args('rehearse', to));
  expect([0, 1, 3], output).toContain(code);
  return { code, output, ...(JSON.parse(stdout) as RehearsalResult) };
}

const liveContainers = () => lab.ssh('cp', 'ctr -n k8s.io containers ls -q | sort');
/** The copy's processes are the only ones in a scope with the rehearsal's description. */
const SCOPE = `systemctl list-units --type=scope --plain --no-legend | awk '/kubeadm-upgrade rehearsal/ { print $1 }'`;
const copyOf = (name: string) =>
  retry(240, '500ms', () =>
    lab.ssh(
      'cp',
      `scope=$(${SCOPE} | grep .); for pid in $(pgrep -x ${name}); do
        if grep -qF "$scope" /proc/$pid/cgroup; then echo $pid; exit; fi; done; false`,
    ),
  );

async function expectNothingLeft() {
  await retry(30, '500ms', async () => {
    expect(await lab.ssh('cp', SCOPE)).toBe('');
    expect(await lab.ssh('cp', `find ${REHEARSAL_DIR} -type f ! -name last-v1 ! -name lock`)).toBe('');
  });
  expect(await lab.ssh('cp', 'pgrep -cx etcd')).toBe('1');
  expect(await lab.ssh('cp', `grep -c rehearsal /proc/1/mounts || true`)).toBe('0');
  expect(await lab.ssh('cp', `ctr -n k8s.io snapshots ls | grep -c rehearsal || true`)).toBe('0');
}

describe('a healthy cluster with audit, encryption, OIDC and a webhook', () => {
  test('passes two hops, cut off from the node and leaving it as it was', async () => {
    const containers = await liveContainers();
    await lab.ssh('cp', 'touch /run/before');
    const outages = await observeApi();
    const running = rehearse('1.34');

    const pid = await copyOf('kube-apiserver');
    const onCp = (script: string) => lab.ssh('cp', `pid=${pid}; ${script}`);
    expect(await onCp('nsenter -t $pid -n ip -oneline link | cut -d: -f2')).toBe('lo');
    expect(await onCp(`nsenter -t $pid -n bash -c ': </dev/tcp/192.168.72.1/6443' 2>&1 || true`)).toMatch(
      /unreachable/,
    );
    expect(await onCp('find /proc/$pid/root/ -xdev -type s')).toBe('');
    expect(await onCp('ps -o ni= $pid; cat /proc/$pid/oom_score_adj')).toBe('19\n1000');
    expect(await onCp(`systemctl show $(${SCOPE}) -p MemoryMax -p CPUQuotaPerSecUSec`)).not.toMatch(/infinity/);
    expect(await onCp(`runuser -u student -- ls /proc/$pid/root/ ${REHEARSAL_DIR} 2>&1 || true`)).toMatch(
      /denied\n.*denied$/,
    );

    const { code, complete, findings, rehearsals, output } = await running;
    expect({ code, complete, findings }, output).toEqual({ code: 0, complete: true, findings: [] });
    expect(rehearsals[0]?.results.map(({ ready }) => ready.length)).toEqual([6, 6]);
    expect(rehearsals[0]?.untried).toEqual([
      'These webhooks were not asked: policy.',
      'These aggregated APIs were not asked: metrics.lab.example.',
    ]);
    expect(await outages()).toEqual([]);

    await expectNothingLeft();
    expect(containers.split('\n')).toEqual(expect.arrayContaining((await liveContainers()).split('\n')));
    // What the live cluster and the SSH logins write by themselves is left out.
    const written = await lab.ssh('cp', 'find / -xdev -type f -newer /run/before 2>/dev/null || true');
    const live = /^\/var\/(lib\/(etcd\/member|kubelet\/pods)|log\/(pods|journal|audit|lastlog|wtmp))/;
    expect(written.split('\n').filter((path) => !live.test(path) && !path.startsWith(REHEARSAL_DIR))).toEqual([]);
    // The copy's API server was asked to make this namespace, and its webhook was deleted.
    expect(await lab.ssh('cp', 'grep -c rehearsal-0 /var/log/audit/api.log || true')).toBe('0');
    expect(await lab.kubectl('get', 'validatingwebhookconfigurations', '--output=name')).toMatch(/policy/);

    const plan = JSON.parse((await lab.upgrade(args('plan'))).stdout);
    expect(plan.notes.join()).toMatch(/Last rehearsal on cp: passed, for 1\.33\.4 and 1\.34\.3/);
  });

  test('the copy ends when the tool is killed', async () => {
    const cli = lab.startUpgrade(args('rehearse'));
    await copyOf('kube-apiserver');
    cli.kill('SIGKILL');
    await expectNothingLeft();
  });

  test('a node that is short of memory is skipped, with the reason', async () => {
    await lab.ssh(
      'cp',
      `sed -E 's/^(MemAvailable:).*/\\1 300000 kB/' /proc/meminfo >/run/meminfo; mount --bind /run/meminfo /proc/meminfo`,
    );
    const { code, complete, rehearsals } = await rehearse().finally(() => lab.ssh('cp', 'umount --lazy /proc/meminfo'));
    expect({ code, complete }).toEqual({ code: 1, complete: false });
    expect(rehearsals[0]?.untried.join()).toMatch(/needs about \d+ MiB of memory/);
  });
});

async function withFaults<Value>(faults: Fault[], work: () => Promise<Value>) {
  const undos = [];
  for (const fault of faults) undos.unshift(await fault.plant());
  const outages = await observeApi();
  try {
    const value = await work();
    expect(await outages()).toEqual([]);
    return value;
  } finally {
    for (const undo of undos) await undo();
  }
}

function expectCaught({ name, cause, severity }: Fault, findings: Finding[]) {
  const texts = findings.map((finding) => [finding.severity, finding.message, ...finding.evidence].join('\n'));
  expect.soft(texts, name).toContainEqual(expect.stringMatching(`^${severity ?? 'blocker'}[^]*${cause.source}`));
}

describe('a planted fault is caught with its cause, while the live API answers', () => {
  test.for(FAULTS.filter(({ ends }) => ends))('$name', async (fault) => {
    const { code, findings, output } = await withFaults([fault], rehearse);
    expectCaught(fault, findings);
    expect(code, output).toBe(3);
  });

  test('all the others, in one rehearsal of two hops', async () => {
    const faults = FAULTS.filter(({ ends }) => !ends);
    const { findings } = await withFaults(faults, () => rehearse('1.34'));
    for (const fault of faults) expectCaught(fault, findings);
  });
});

describe('apply', () => {
  const apply = [...args('apply'), '--yes'];

  test('stops at a blocker before anything restarts', async () => {
    const manifests = () => lab.ssh('cp', 'sha256sum /etc/kubernetes/manifests/*');
    const before = await manifests();
    const { code, output } = await withFaults(FAULTS.slice(0, 1), () => lab.upgrade(apply));
    expect(output).toMatch(/rehearsal on cp blocks.*SiteQuota/);
    expect(code).toBe(3);
    expect(await manifests()).toBe(before);
  });

  test('relies on a recent pass of the same inputs', async () => {
    expect((await rehearse()).complete).toBe(true);
    const cli = lab.startUpgrade(apply);
    const event = JSON.parse(await cli.waitForLine(/"type":"rehearsal"/));
    cli.kill('SIGKILL');
    expect(event.rehearsal).toMatchObject({ reused: true, outcome: 'passed' });
  });
});
