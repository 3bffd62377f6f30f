import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, test, type TestContext, vi } from 'vitest';
import { scriptText } from '../../../src/base/script.ts';

const LOCAL_ETCD = '--etcd-servers=https://127.0.0.1:2379';

/** Stand-ins for a node: processes that only bear the right names, and an `ss` that knows only them. */
async function watchNode({ onTestFinished, expect }: TestContext, etcdServers: string, withApi = true) {
  const dir = mkdtempSync(join(tmpdir(), 'fast-restart-'));
  const file = (name: string) => join(dir, name);
  const standIn = (name: string) => {
    symlinkSync(execFileSync('bash', ['-c', 'echo -n $BASH'], { encoding: 'utf8' }), file(name));
    return spawn(file(name), ['-c', 'trap "" TERM; read', name, etcdServers]);
  };
  const processes = { 'kube-apiserver': standIn('kube-apiserver'), etcd: standIn('etcd') };
  function listen(...names: (keyof typeof processes)[]) {
    writeFileSync(
      file('next'),
      names.map((name) => `LISTEN 0 4096 *:1 *:* users:(("${name}",pid=${processes[name].pid},fd=3))\n`).join(''),
    );
    renameSync(file('next'), file('sockets'));
  }
  listen('etcd', ...(withApi ? (['kube-apiserver'] as const) : []));
  writeFileSync(file('looks'), '');
  writeFileSync(file('ss'), `#!/bin/sh\necho >>'${file('looks')}'\ncat '${file('sockets')}'`, { mode: 0o755 });
  const watcher = spawn('bash', ['-c', scriptText('lib/fast-restart'), 'watcher', '0', 'bash', '-c', 'read; exit 7'], {
    env: { PATH: `${dir}:${process.env.PATH}` },
  });
  onTestFinished(() => {
    for (const child of [watcher, ...Object.values(processes)]) child.stdin.end();
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  });

  /** The watcher acts before it looks again, so after a few more looks it has done whatever it would. */
  async function moreLooks() {
    const looks = () => readFileSync(file('looks')).length;
    const wanted = looks() + 6;
    await vi.waitFor(() => expect(looks()).toBeGreaterThanOrEqual(wanted), 30_000);
  }
  await moreLooks();
  return { api: processes['kube-apiserver'], etcd: processes.etcd, watcher, listen, moreLooks };
}

async function end(child: ChildProcess) {
  child.stdin!.end();
  return (await once(child, 'exit'))[0];
}

describe.runIf(process.platform === 'linux').concurrent('the restart helper', () => {
  test('ends an API server that has closed its port', async (context) => {
    const { api, etcd, listen } = await watchNode(context, LOCAL_ETCD);
    listen('etcd');
    context.expect(await once(api, 'exit')).toEqual([null, 'SIGKILL']);
    context.expect(etcd.signalCode).toBeNull();
  });

  test('ends an API server whose only etcd has gone, and not before', async (context) => {
    const { api, etcd, listen, moreLooks } = await watchNode(context, LOCAL_ETCD);
    listen('kube-apiserver');
    await moreLooks();
    context.expect(api.signalCode).toBeNull();
    await end(etcd);
    context.expect(await once(api, 'exit')).toEqual([null, 'SIGKILL']);
  });

  test('spares one that has started since that etcd stopped', async (context) => {
    const { api, etcd, listen, moreLooks } = await watchNode(context, LOCAL_ETCD, false);
    listen('kube-apiserver');
    await end(etcd);
    await moreLooks();
    await moreLooks();
    context.expect(api.signalCode).toBeNull();
  });

  test('spares one that has another etcd, and passes on the exit code', async (context) => {
    const { api, etcd, watcher, listen, moreLooks } = await watchNode(context, `${LOCAL_ETCD},https://127.0.0.2:2379`);
    listen('kube-apiserver');
    await end(etcd);
    await moreLooks();
    context.expect(api.signalCode).toBeNull();
    context.expect(await end(watcher)).toBe(7);
  });
});
