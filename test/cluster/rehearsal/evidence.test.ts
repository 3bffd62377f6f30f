import { retry } from 'zx';
import { describe, expect, test } from 'vitest';
import { HOST_STATE_DIR } from '../../../src/model/marks.ts';
import type { Plan } from '../../../src/model/plan.ts';
import type { RehearsalResult } from '../../../src/model/rehearsal.ts';
import { type Lab, useLab } from '../support/lab.ts';
import { deployment } from './site.ts';

const GIB = 1024 ** 3;

async function json<Result>(lab: Lab, ...args: string[]) {
  const { code, stdout, output } = await lab.upgrade([...args, '--to', '1.33', '--output', 'json']);
  expect(stdout, output).not.toBe('');
  return { code, output, ...(JSON.parse(stdout) as Result) };
}

const blockersOf = ({ findings }: Plan) =>
  findings.filter(({ severity }) => severity === 'blocker').map(({ check, message }) => `${check}: ${message}`);

describe('three control planes', () => {
  const lab = useLab({ planes: 3, workers: 0 });

  test('a stopped member is called stopped, and cannot be rehearsed', async () => {
    await lab.ssh('cp3', 'mv /etc/kubernetes/manifests/etcd.yaml /root');
    await retry(120, '1s', () => lab.ssh('cp3', '! pgrep -x etcd'));
    // The balancer must not lead to the API server that has lost its etcd.
    await lab.ssh(
      'cp3',
      'mv /etc/kubernetes/manifests/kube-apiserver.yaml /root; pkill -KILL -x kube-apiserver || true',
    );
    await retry(120, '1s', () => lab.ssh('cp3', '! pgrep -x kube-apiserver'));
    await lab.ssh('cp3', 'systemctl stop kubelet; mv /root/kube-apiserver.yaml /etc/kubernetes/manifests');

    const plan = await json<Plan>(lab, 'plan');
    expect(blockersOf(plan), plan.output).toEqual(
      expect.arrayContaining([
        'etcd-health: The stacked etcd is stopped on cp3',
        "etcd-health: 2 of etcd's 3 members are healthy and voting",
      ]),
    );
    expect(JSON.stringify([plan.findings, plan.notes, plan.partial])).not.toMatch(/external/);

    const rehearsed = await json<RehearsalResult>(lab, 'rehearse', '--node', 'cp3');
    expect(rehearsed, rehearsed.output).toMatchObject({ code: 1, verdict: 'incomplete' });
    expect(rehearsed.rehearsals[0]?.untried.join()).toMatch(/etcd is stopped on this node/);
  });
});

describe('one control plane', () => {
  const lab = useLab({ planes: 1, workers: 0 });
  const remount = (options: string) => lab.ssh('cp', `mount -o remount,${options} ${HOST_STATE_DIR}`);

  test('after stage, a disk that is full or noexec blocks', async () => {
    await lab.ssh('cp', `mkdir -p ${HOST_STATE_DIR}; mount -t tmpfs -o size=8G,mode=700 state ${HOST_STATE_DIR}`);
    const staged = await lab.upgrade(['stage', '--to', '1.33', '--no-rehearsal']);
    expect(staged.code, staged.output).toBe(0);

    const used = Number(await lab.ssh('cp', `du -sm ${HOST_STATE_DIR} | cut -f1`));
    await remount(`size=${used + 40}M,noexec`);
    expect(blockersOf(await json<Plan>(lab, 'plan'))).toEqual([
      `disk-space: Programs cannot run from ${HOST_STATE_DIR} on cp`,
      'disk-space: The upgrade does not fit on the disk of cp',
    ]);

    await remount(`size=${used + 700}M,noexec`);
    await lab.ssh(
      'cp',
      `mount --bind ${HOST_STATE_DIR} ${HOST_STATE_DIR}; mount -o remount,bind,exec ${HOST_STATE_DIR}`,
    );
    expect(blockersOf(await json<Plan>(lab, 'plan'))).toEqual([]);
  });

  test('of three refused pods, only those that the version before accepts block', async () => {
    const probe = { livenessProbe: { tcpSocket: { host: '127.0.0.1', port: 80 } } };
    await lab.kubectl('create', 'namespace', 'shop');
    await lab.kubectl('label', 'namespace', 'shop', 'pod-security.kubernetes.io/enforce=baseline');
    await lab.kubectl('create', 'quota', 'none', '--hard=pods=0');
    await lab.apply([
      deployment('shop', 'web', probe),
      deployment('shop', 'api', probe),
      deployment('default', 'over-quota'),
    ]);
    await lab.ssh('cp', `while umount ${HOST_STATE_DIR} 2>/dev/null; do :; done; mkdir /etc/patches`);

    const { stdout, output } = await lab.upgrade([
      'rehearse',
      '--to',
      '1.34',
      '--patches',
      '/etc/patches',
      '-o',
      'json',
    ]);
    const { findings, rehearsals }: RehearsalResult = JSON.parse(stdout);
    expect(findings, output).toMatchObject(
      ['api', 'web'].map((name) => ({
        objects: [`Deployment/shop/${name}`],
        evidence: [expect.stringMatching(`^violates PodSecurity.*"${name}"`)],
      })),
    );
    expect(rehearsals[0]?.untried).toEqual(['Not tried (workloads): 1 refused by the older version too.']);
  });

  test('a database of 1.5 GiB is rehearsed, where the node has the memory for it', async () => {
    await lab.ssh(
      'cp',
      `cd /etc/kubernetes/pki/etcd
      printf '{"key": "L2ZpbGxlcg==", "value": "%s"}' "$(head -c 1400000 /dev/zero | base64 -w0)" >/run/filler.json
      while (($(stat -c %s /var/lib/etcd/member/snap/db) < ${1.5 * GIB})); do
        curl -sf --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key \
          --data @/run/filler.json 'https://127.0.0.1:2379/v3/kv/put?[1-50]' >/dev/null
      done`,
    );

    await lab.ssh(
      'cp',
      `sed -E 's/^(MemAvailable:).*/\\1 3600000 kB/' /proc/meminfo >/run/meminfo; mount --bind /run/meminfo /proc/meminfo`,
    );
    const short = await lab
      .upgrade(['stage', '--to', '1.33'])
      .finally(() => lab.ssh('cp', 'umount --lazy /proc/meminfo'));
    expect(short.output.replace(/\s+/g, ' ')).toMatch(
      /for a database of 1[56]\d\d MiB[^]*rehearsal on cp is incomplete/,
    );
    expect(short.code).toBe(1);

    const { code, rehearsals, output } = await json<RehearsalResult>(lab, 'rehearse');
    expect(code, output).toBe(0);
    expect(rehearsals[0]?.peakMemoryBytes).toBeGreaterThan(2.8 * GIB);
  });
});
