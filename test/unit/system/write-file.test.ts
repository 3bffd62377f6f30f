import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { requireWritable } from '../../../src/cli/report-file.ts';
import { writeWhole } from '../../../src/system/write-file.ts';

let folder: string;
beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), 'write-'))));
afterEach(() => rmSync(folder, { recursive: true }));

test('a write that fails half-way leaves the old content, and no other file', async () => {
  const path = join(folder, 'plan.json');
  writeFileSync(path, 'old');
  function* failing() {
    yield 'new';
    throw new Error('no more');
  }
  await expect(writeWhole(path, Readable.from(failing()))).rejects.toThrow('no more');
  expect([readdirSync(folder), readFileSync(path, 'utf8')]).toEqual([['plan.json'], 'old']);
});

test('the check of --report creates no file', async () => {
  await requireWritable(join(folder, 'run.html'));
  expect(readdirSync(folder)).toEqual([]);
});

test.each([
  ['', 'it is a folder'],
  ['missing/run.html', 'its folder does not exist'],
  ['file/run.html', 'its folder does not exist'],
])('--report at "%s" is refused: %s', async (name, cause) => {
  writeFileSync(join(folder, 'file'), '');
  await expect(requireWritable(join(folder, name))).rejects.toThrow(cause);
});
