import { lstatSync, readFileSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readSnapshot } from '../../../src/read/snapshot.ts';
import { writeSnapshot } from '../../../src/read/write.ts';
import { node, snapshot } from '../../support/index.ts';
import { save, scratch, typed } from './support.ts';

// Files like this one are in users' hands. It must never be edited to make a test pass.
const FORMAT_1 = join(import.meta.dirname, 'fixtures/format-1.json');
const format1 = JSON.parse(readFileSync(FORMAT_1, 'utf8'));

test('a snapshot of format 1 opens whole, also as YAML', async () => {
  expect(await readSnapshot([FORMAT_1])).toEqual(format1);
  expect(await readSnapshot([save(stringify(format1))])).toEqual(format1);
});

test.each(['cluster.json', 'cluster.json.gz'])('%s comes back as it was written, for its owner alone', async (name) => {
  const many = Array.from({ length: 450 }, (_, index) => node(`node-${index}`));
  const written = { ...format1, resources: { ...format1.resources, nodes: many, crds: undefined } };
  const path = save('an older file', name);
  await writeSnapshot(written, path);
  expect(await readSnapshot([path])).toEqual(written);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readdirSync(dirname(path))).toEqual([name]);
});

test('a write that fails leaves the old file, and a link stays a link', async () => {
  const path = save('old');
  const unwritable = snapshot({ add: { nodes: [{ metadata: { name: 1n as never } }] } });
  await expect(writeSnapshot(unwritable, path)).rejects.toThrow(`Cannot write ${path}`);
  expect([readFileSync(path, 'utf8'), readdirSync(dirname(path))]).toEqual(['old', ['file']]);
  await expect(writeSnapshot(snapshot(), join(scratch(), 'a/b'))).rejects.toThrow('its folder does not exist');

  const link = join(scratch(), 'link');
  symlinkSync(path, link);
  await writeSnapshot(snapshot(), link);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(await readSnapshot([path])).toEqual(snapshot());
});

test.each([
  [{ formatVersion: 2, resources: { nodes: [{ shaped: 'otherwise' }] } }, /format 2, .* Install a newer/],
  [{ formatVersion: undefined }, /without a valid formatVersion/],
  [{ takenAt: 'then' }, /malformed at takenAt/],
  [{ resources: { nodes: [{}] } }, /Node is malformed at metadata/],
  [{ resources: { nodes: [7] } }, /Node is malformed/],
  [{ hosts: { cp: { address: 'a', routes: 1 } } }, /malformed at hosts.cp.routes/],
])('a snapshot with %j is refused', async (change, message) => {
  await expect(readSnapshot([save({ ...format1, ...change })])).rejects.toMatchObject({
    exitCode: 2,
    message: expect.stringMatching(message),
  });
});

test('a dump adds to a snapshot, and a second snapshot does not', async () => {
  const merged = await readSnapshot([FORMAT_1, save(typed('Node', 'v1', node('new')))]);
  expect(merged.resources.nodes).toHaveLength(format1.resources.nodes.length + 1);
  expect(merged.hosts).toEqual(format1.hosts);
  await expect(readSnapshot([FORMAT_1, FORMAT_1])).rejects.toThrow('second snapshot');
});
