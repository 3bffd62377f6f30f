import { existsSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { runDetached, runningJob } from '../../../src/host/detached.ts';
import { HOST_STATE_DIR } from '../../../src/model/marks.ts';
import { failure, hostsFor, installed, oneNode, scratch } from './support.ts';

/** A node whose state lives in a scratch folder, with setsid as a stand-in for systemd. The lab tests use systemd. */
async function node() {
  const { home, server, host: real } = await oneNode();
  home.write(
    'bin/systemd-run',
    '#!/bin/sh\nshift 5\nsetsid -f env -i PATH="$PATH" "$@" </dev/null >/dev/null 2>&1\n',
    0o755,
  );
  const run = (script, options) => real.run(script.replaceAll(HOST_STATE_DIR, home.path('state')), options);
  // It also ends with its folder, so that a failed test leaves nothing running.
  const pause = `until [ -e ~/go ] || [ ! -d ~ ]; do sleep 0.02; done`;
  return { home, server, host: { node: 'worker', run }, pause, release: () => home.write('go', '') };
}

const job = (id, script, timeoutSeconds = 50) => ({ id, script, timeoutSeconds });

async function abandon(host, id, script) {
  const stop = new AbortController();
  const running = runDetached(host, job(id, script), {
    signal: stop.signal,
    onOutput: () => stop.abort(new Error('left')),
  });
  await expect(running).rejects.toThrow('left');
}

describe.runIf(installed('flock') && installed('setsid'))('detached jobs', () => {
  test("give their output and exit code, never an earlier job's", async () => {
    const { host, home } = await node();
    expect(await runningJob(host)).toBeUndefined();
    expect(existsSync(home.path('state'))).toBe(false);
    expect(await runDetached(host, job('step', 'echo one; echo two >&2; exit 3'))).toEqual({
      code: 3,
      stdout: 'one\ntwo\n',
      stderr: '',
    });
    expect(await runDetached(host, job('step', 'echo again'))).toMatchObject({ code: 0, stdout: 'again\n' });
    expect(statSync(home.path('state')).mode & 0o777).toBe(0o700);
  });

  test('resume after a cut in the middle of a character, losing and repeating nothing', async () => {
    const { host, server, pause, release } = await node();
    let shown = '';
    const onOutput = (text) => (shown += text) === 'a\uFFFD\nb' && server.cut();
    const script = String.raw`printf 'a\377\nb\303'; ${pause}; printf '\274\nend\n'`;
    const result = await runDetached(host, job('step', script), { onOutput, onWait: release });
    expect([result.stdout, shown]).toEqual(['a\uFFFD\nbü\nend\n', 'a\uFFFD\nbü\nend\n']);
    expect(server.seen.logins).toHaveLength(2);
  });

  test('outlive our waiting, and a rerun joins them', async () => {
    const { host, home, pause, release } = await node();
    const script = `echo ran | tee -a ~/runs; ${pause}; exit 4`;
    await abandon(host, 'step', script);
    expect(await runningJob(host)).toBe('step');
    expect(await runDetached(host, job('step', script), { onWait: release })).toMatchObject({
      code: 4,
      stdout: 'ran\n',
    });
    expect(readFileSync(home.path('runs'), 'utf8')).toBe('ran\n');
    expect(await runningJob(host)).toBeUndefined();
  });

  test('that release 6e90864 started are joined', async () => {
    const { host, home, release } = await node();
    // What that release sent to start the job `step`, which waits for ~/go and exits 4.
    const start = readFileSync(new URL('fixtures/job-start-6e90864.txt', import.meta.url), 'utf8');
    expect((await host.run(start)).stdout).toBe('started\n');
    expect(await runningJob(host)).toBe('step');
    const joined = await runDetached(host, job('step', 'echo ran >>~/runs'), { onWait: release });
    expect(joined).toMatchObject({ code: 4, stdout: 'ran\n' });
    expect(readFileSync(home.path('runs'), 'utf8')).toBe('ran\n');
  });

  test('wait for another job, up to their time limit', async () => {
    const { host, pause, release } = await node();
    await abandon(host, 'first', `echo up; ${pause}; echo first >~/order`);
    await expect(runDetached(host, job('second', 'true', 0.2))).rejects.toMatchObject(
      failure('timeout', /could not start/),
    );
    const onWait = vi.fn(release);
    expect((await runDetached(host, job('second', 'cat ~/order'), { onWait })).stdout).toBe('first\n');
    expect(onWait).toHaveBeenCalledWith('first to finish on worker');
  });

  test('that die without an exit code are a failure', async () => {
    const { host } = await node();
    await expect(runDetached(host, job('step', 'kill -KILL $PPID'))).rejects.toThrow(
      /step on worker ended without an exit code/,
    );
  });

  test('stop being followed when the node stays unreachable', async () => {
    const { host, server, pause } = await node();
    const running = runDetached(host, job('step', `echo up; ${pause}`), {
      onOutput: server.stop,
      reconnectSeconds: 0.1,
    });
    await expect(running).rejects.toMatchObject(failure('dropped', /What was started there continues/));
  });
});

describe('a dead node', () => {
  /** Takes the connection and never says a word. */
  async function silentNode(config, onConnection = () => {}) {
    const sockets = [];
    const listener = createServer((socket) => (sockets.push(socket.on('error', () => {}).resume()), onConnection()));
    await new Promise((resolve) => listener.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void listener.close());
    const hosts = hostsFor(scratch(), { worker: listener.address() }, { config });
    return { hosts, host: hosts.get({ name: 'worker' }), sockets };
  }

  test('that was never reached is tried once', async () => {
    const { host, sockets } = await silentNode('ConnectTimeout 1');
    await expect(runDetached(host, job('step', 'true', 600))).rejects.toMatchObject(
      failure('connect', /Cannot reach worker.*no answer within 1s/),
    );
    expect(sockets).toHaveLength(1);
  });

  test.each([
    ['a command', (host, signal) => host.run('true', { signal })],
    ['a job', (host, signal) => runDetached(host, job('step', 'true', 600), { signal })],
    ['the look for a running job', runningJob],
  ])('does not hold %s after an abort, nor a socket after the end', async (_what, begin) => {
    const stop = new AbortController();
    const { hosts, host, sockets } = await silentNode('ConnectTimeout 600', () => stop.abort(new Error('Ctrl-C')));
    await expect(begin(host, stop.signal)).rejects.toThrow('Ctrl-C');
    await hosts.close();
    await vi.waitUntil(() => sockets[0].destroyed, 30_000);
  });

  test('that answered earlier is waited for, until an abort', async () => {
    const { host, server } = await oneNode();
    await host.run('true');
    server.stop();
    const stop = new AbortController();
    const onWait = () => stop.abort(new Error('Ctrl-C'));
    await expect(runDetached(host, job('step', 'true', 600), { signal: stop.signal, onWait })).rejects.toThrow(
      'Ctrl-C',
    );
  });
});
