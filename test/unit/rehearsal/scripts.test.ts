import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scriptText } from '../../../src/base/script.ts';
import { judgeRehearsal } from '../../../src/rehearsal/judge.ts';

/** Runs one part of the rehearsal in an empty folder. `code` replaces what needs a node, and calls the part. */
function run(part: string, code: string): string {
  const cwd = mkdtempSync(join(tmpdir(), 'rehearsal-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const input = [
    'set -euo pipefail',
    scriptText('rehearsal/report'),
    scriptText(`rehearsal/${part}`),
    'mkdir logs; hop=1.33.4',
    code,
  ];
  const { stdout, stderr } = spawnSync('bash', { cwd, input: input.join('\n'), encoding: 'utf8' });
  expect(stderr).toBe('');
  return stdout.trim();
}

test.each([
  [20, 32000, '3060'],
  [4000, 32000, '25200'],
  [4000, 9000, '9000'],
  [4000, 8000, 'It needs about 8400 MiB of memory for a database of 4000 MiB, and the node has 8000 MiB free.'],
  [0, 32000, '32000'],
])('the memory for a database of %d MiB, with %d MiB free', (database, free, expected) => {
  const code = `available_memory() { echo ${free}; }; heap_of() { echo 300; }; memory_limit ${database}`;
  expect(run('memory', code).split('\t').at(-1)).toBe(expected);
});

test.each([
  ['apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} 2.147483e+09', '2048'],
  ['etcd_db_total_size_in_bytes{endpoint="https://127.0.0.1:2379"} 3.0e+06', '3'],
  ['apiserver_storage_objects{resource="pods"} 9e+09', '0'],
])("the database's size is read from %s", (metric, mib) => {
  expect(run('memory', `kubectl() { echo '${metric}'; }; database_size`)).toBe(mib);
});

test('a restore that is killed is blamed on memory', () => {
  const code = `echo 'exit 137' >tool; chmod +x tool; restore_with ./tool`;
  expect(run('copy', code)).toMatch(/skipped.*out of memory/);
});

const REFUSE = `echo 'Error from server (Forbidden): error when creating "pods/1.json": pods "rehearsal-1" is forbidden: no' >&2`;
const ACCEPT = 'echo pod/rehearsal-1';

test.each([
  ['fails once', [REFUSE, ACCEPT], true, 'passed'],
  ['is refused, and accepted before', [REFUSE, REFUSE, ACCEPT], true, 'blocked'],
  ['is refused by both versions', [REFUSE, REFUSE, REFUSE], true, 'passed'],
  ['meets a dead API server', ['false', 'false', ACCEPT], false, 'incomplete'],
])('a pod that %s', (_, answers, isUp, outcome) => {
  const stdout = run(
    'workloads',
    `write_pods() { mkdir pods; touch pods/1.json; workloads[1]='Deployment shop/web'; }
    copy() { echo >>tries; case $(wc -l <tries) in ${answers.map((each, n) => `${n + 1}) ${each};;`).join(' ')} esac; }
    api_answers() { ${isUp}; }; stop() { :; }; await() { :; }; launch_api_server() { state=ready; }
    try_workloads; note seconds '' 1`,
  );
  expect(judgeRehearsal({ node: 'cp', hops: ['1.33.4'], at: '', stdout }).outcome).toBe(outcome);
});
