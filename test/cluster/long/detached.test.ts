import { expect, onTestFinished, test, vi } from 'vitest';
import { runDetached, runningJob } from '../../../src/host/detached.ts';
import { createHosts } from '../../../src/host/hosts.ts';
import { HOST_STATE_DIR } from '../../../src/model/marks.ts';
import { useLab } from '../support/lab.ts';

const lab = useLab({ planes: 1, workers: 1 });

const GO = '/run/detached-test-go';
const PAUSE = `timeout 120 sh -c 'until rm ${GO} 2>/dev/null; do sleep 0.05; done'`;
const release = () => lab.ssh('worker', `touch ${GO}`);
const job = (id, script) => ({ id, script, timeoutSeconds: 120 });

function connect() {
  const hosts = createHosts({ sshConfig: lab.sshConfig, interactive: false });
  onTestFinished(() => hosts.close());
  return { hosts, worker: hosts.get({ name: 'worker' }) };
}

/** Starts a job, and disconnects at its first output as a killed run would. */
async function abandon(id, script) {
  const { hosts, worker } = connect();
  const stop = new AbortController();
  const onOutput = () => stop.abort(new Error('left'));
  await expect(runDetached(worker, job(id, script), { signal: stop.signal, onOutput })).rejects.toThrow('left');
  await hosts.close();
}

test("a job runs as root in a unit of its own, with the proxy of root's login", async () => {
  onTestFinished(() => lab.ssh('worker', 'rm /etc/profile.d/detached-test.sh'));
  await lab.ssh('worker', 'echo export ftp_proxy=http://127.0.0.1:1 >/etc/profile.d/detached-test.sh');
  const script = 'echo $(id -un) $HOME $LC_ALL $ftp_proxy $(umask); ps -o unit= $$ >&2; exit 9';
  const { code, stdout } = await runDetached(connect().worker, job('first', script));
  expect(code).toBe(9);
  expect(stdout).toMatch(/^root \/root C http:\/\/127.0.0.1:1 0022\nkubeadm-upgrade-.*\n$/);
  expect(await lab.ssh('worker', `stat -c %U:%a ${HOST_STATE_DIR}/jobs-v1`)).toBe('root:700');
});

test('a link that goes silent loses no output and no exit code', async () => {
  // The job itself drops every SSH packet, for longer than the keepalives wait.
  const rule = 'INPUT -p tcp --dport 22 -j DROP';
  const script = `printf 'before\\nhalf'; ${PAUSE}; iptables -I ${rule}; echo ' a line'; sleep 18; iptables -D ${rule}; echo after; exit 5`;
  let shown = '';
  const onWait = vi.fn();
  const running = runDetached(connect().worker, job('cut', script), { onOutput: (text) => (shown += text), onWait });
  await vi.waitUntil(() => shown, 60_000);
  await lab.ssh('worker', `systemd-run --quiet --on-active=1 --timer-property=AccuracySec=10ms touch ${GO}`);
  expect(await running).toMatchObject({ code: 5, stdout: 'before\nhalf a line\nafter\n' });
  expect(shown).toBe('before\nhalf a line\nafter\n');
  expect(onWait).toHaveBeenCalledWith('the connection to worker to come back');
});

test('a rerun joins the job that is still running, and another job waits its turn', async () => {
  const script = `echo $$; ${PAUSE}; echo finished >/run/detached-test-order`;
  await abandon('long', script);
  const { worker } = connect();
  expect(await runningJob(worker)).toBe('long');
  const waits = [];
  const onWait = (reason) => waits.push(reason);
  const joined = runDetached(worker, job('long', 'echo started again'), { onWait });
  const next = runDetached(worker, job('next', 'cat /run/detached-test-order; rm /run/detached-test-order'), {
    onWait,
  });
  await vi.waitUntil(() => waits.length === 2, 60_000);
  await release();
  expect(await joined).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\d+\n$/) });
  expect(await next).toMatchObject({ code: 0, stdout: 'finished\n' });
  expect(await runningJob(worker)).toBeUndefined();
});

test('a job that is killed, as by a power cut, is a failure and frees the node', async () => {
  const { worker } = connect();
  const script = 'systemctl kill --signal KILL "$(ps -o unit:99= $$)"; sleep 60';
  await expect(runDetached(worker, job('doomed', script))).rejects.toThrow(/ended without an exit code/);
  expect(await runDetached(worker, job('doomed', 'echo again'))).toMatchObject({ code: 0, stdout: 'again\n' });
});
