import { readFileSync, truncateSync } from 'node:fs';
import { relative } from 'node:path';
import { spawnSync } from 'node:child_process';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { render } from '../../../src/report/formats/index.ts';
import { historyReport } from '../../../src/report/history.ts';
import { readHere, readOnHost } from '../../../src/state/history.ts';
import { stateOfCluster } from '../../../src/system/state-dir.ts';
import { ON_LINUX, ScratchRoot } from '../scripts/scratch-root.ts';

const WHOLE = JSON.parse(
  gunzipSync(readFileSync(new URL('../../cli/formats/run-summary-1.json.gz', import.meta.url))).toString(),
);

function fill(root: ScratchRoot, folder: string): void {
  const files = {
    'a-cut.json': '{"formatVersion":1,',
    'b-whole.json': JSON.stringify(WHOLE, undefined, 2),
    'c-empty.json': '',
    'd-date.json': JSON.stringify({ ...WHOLE, began: 'soon' }),
    'e-newer.json': '{"formatVersion":2}',
    'f-folder.json/': '',
  };
  for (const [name, text] of Object.entries(files)) root.write(`${folder}/${name}`, text);
  truncateSync(root.write(`${folder}/g-huge.json`, ''), 2 ** 30);
}

const EXPECTED = [
  expect.stringMatching(/a-cut.json is damaged.*not valid JSON/),
  WHOLE,
  expect.stringMatching(/c-empty.json is damaged.*it is empty/),
  expect.stringMatching(/d-date.json is damaged.*began/),
  expect.stringMatching(/e-newer.json is in format 2/),
  expect.stringMatching(/f-folder.json is damaged/),
  expect.stringMatching(/g-huge.json is damaged.*larger than 4 MiB/),
];

describe.runIf(ON_LINUX)('each summary that cannot be read is named, and hides no other', () => {
  test('on this machine', async () => {
    const root = new ScratchRoot();
    vi.stubEnv('XDG_STATE_HOME', root.folder);
    fill(root, relative(root.folder, stateOfCluster('history', 'server')));
    expect(await readHere('server')).toEqual(EXPECTED);
  });

  test('on a control plane', async () => {
    const root = new ScratchRoot();
    fill(root, 'var/lib/kubeadm-upgrade/history');
    async function run(script: string) {
      const input = script.replace('/var/lib/', `${root.folder}/var/lib/`);
      const { status, stdout, stderr } = spawnSync('bash', { input, encoding: 'utf8', maxBuffer: 2 ** 24 });
      return { code: status, stdout, stderr };
    }
    expect(await readOnHost({ node: 'cp', run })).toEqual(EXPECTED);
  });
});

test.each(['text', 'markdown', 'html'] as const)(
  'a very large summary gives a report of bounded size in %s',
  (format) => {
    const many = (item: object) => Array.from({ length: 20_000 }, () => item);
    const run = {
      ...WHOLE,
      message: 'x'.repeat(1e6),
      stages: many(WHOLE.stages[0]),
      downtime: { api: many({ from: WHOLE.began, seconds: 1 }) },
    };
    const report = historyReport({ to: run.to, runs: [run], notes: [] }, { time: run.began }, true);
    const text = render(report, format, { width: 80 });
    expect(text).toContain('down for 5h33m20s');
    expect(text.length).toBeLessThan(2e6);
  },
);
