import { mkdirSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readObjects } from '../../../src/read/walk.ts';
import { parseJson } from '../../../src/read/parse/json.ts';
import { withoutLogs } from '../../../src/read/parse/noise.ts';
import { readSnapshot } from '../../../src/read/snapshot.ts';
import { readTextFile } from '../../../src/system/decode.ts';
import { list, objects, resources, save, scratch } from './support.ts';

const json = (value: unknown) => `${JSON.stringify(value, null, 4)}\n`;
const yaml = (value: unknown) => stringify(value, { indentSeq: false, aliasDuplicateObjects: false });
const read = async (...contents: (string | Buffer)[]) => readSnapshot(contents.map((content) => save(content)));

const typedLists = [
  { kind: 'NodeList', apiVersion: 'v1', items: resources.nodes },
  { apiVersion: 'v1', items: resources.pods, kind: 'PodList' },
  { items: resources.budgets, apiVersion: 'policy/v1', kind: 'PodDisruptionBudgetList' },
];
const LOG = `==== START logs for container a of pod b/c ====\n{"kind":"Node","metadata":{"name":"log"}}\n{ "\nno line end==== END logs for container a of pod b/c ====\n`;

const FORMATS = {
  'a JSON list': json(list(...objects)),
  'a JSON array': json(objects),
  'JSON documents on one line': objects.map((each) => JSON.stringify(each)).join(''),
  'typed JSON lists': typedLists.map(json).join(''),
  'JSON with logs between': typedLists.map(json).join(LOG + LOG) + LOG,
  'a YAML list': yaml(list(...objects)),
  'an indented YAML list': stringify(list(...objects)),
  'YAML documents': `# saved\n---\n${objects.map(yaml).join('--- # next\n')}---\n`,
  'YAML lists appended to each other': objects.map((each) => yaml(list(each))).join(''),
  'typed YAML lists with logs between': typedLists.map(yaml).join(`${LOG}---\n`),
};

const utf16 = (text: string) => Buffer.from(text, 'utf16le');
const SAVINGS = {
  'as it is': (text: string) => text,
  'with CRLF and a BOM': (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
  'by PowerShell': (text: string) => utf16(`\ufeff${text.replaceAll('\n', '\r\n')}`),
  'as UTF-16BE': (text: string) => utf16(`\ufeff${text}`).swap16(),
  'as gzipped UTF-16': (text: string) => gzipSync(utf16(`\ufeff${text}`)),
  'in a code fence': (text: string) => `\`\`\`json\n${text}\n\`\`\`\n`,
  'with warnings around': (text: string) =>
    `Warning: v1 Endpoints is deprecated: use [this]\nW0115 12:00:00.1 1 loader.go:2] {odd}\n${text}\nError from server (Forbidden): no\n`,
};

describe.each(Object.entries(FORMATS))('%s', (_, text) => {
  test.each(Object.entries(SAVINGS))('saved %s', async (_, saving) => {
    expect((await read(saving(text))).resources).toEqual(resources);
  });
});

test('JSON gives the same however it is cut into chunks', async () => {
  const bytes = Buffer.from(FORMATS['JSON with logs between']);
  const expected = typedLists.flatMap((each) => [...each.items, { ...each, items: [] }]);
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 90 }), async (size) => {
    async function* chunks() {
      for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
    }
    const heard: unknown[] = [];
    await parseJson(withoutLogs(chunks()), {
      item: (value) => heard.push(value),
      document: (value) => heard.push(value),
    });
    expect(heard).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 30, examples: [[1]] });
});

test('a YAML list too long to parse at once loses nothing, and an error in it names its line', async () => {
  const names = Array.from({ length: 3000 }, (_, index) => `node-${index}`);
  const items = names.map((name) => `- metadata:\n    name: ${name}\n    note: |\n      - ${'x'.repeat(200)}\n`);
  const text = `apiVersion: v1\nitems:\n${items.join('')}kind: NodeList\n`;
  expect((await read(text)).resources.nodes!.map((each) => each.metadata.name)).toEqual(names);
  await expect(read(text.replace('name: node-2900', 'name: a: b'))).rejects.toThrow(`line ${2 + 2900 * 4 + 2} is not`);
});

test('a cluster-info folder and a version are read together', async () => {
  const folder = scratch();
  mkdirSync(join(folder, 'shop/web'), { recursive: true });
  save(typedLists[0]!, 'nodes.json', folder);
  save(typedLists[1]!, 'shop/pods.json', folder);
  save({ kind: 'DaemonSetList', apiVersion: 'apps/v1', items: null }, 'shop/daemonsets.json', folder);
  save({ kind: 'EventList', apiVersion: 'v1', items: [] }, 'shop/events.json', folder);
  save('{ broken', 'shop/web/logs.txt', folder);
  save('Taken on Monday', 'NOTES', folder);
  const version = save({ clientVersion: { gitVersion: 'v1.34.0' }, serverVersion: { gitVersion: 'v1.32.3' } });
  const snapshot = await readSnapshot([folder, version]);
  expect(snapshot.resources).toEqual({ nodes: resources.nodes, pods: resources.pods, daemonSets: [] });
  expect(snapshot.serverVersion).toBe('v1.32.3');
});

test('a manifest keeps its objects as written, anchors and all', async () => {
  const text = 'kind: A\nmetadata: &m {name: a}\nspec: {<<: *m, items: [1]}\n---\n---\nkind: B\nmetadata: {name: b}\n';
  expect(await readObjects(save(text))).toEqual([
    { kind: 'A', metadata: { name: 'a' }, spec: { name: 'a', items: [1] } },
    { kind: 'B', metadata: { name: 'b' } },
  ]);
});

test('a text file comes back with plain line ends', async () => {
  expect(await readTextFile(save(gzipSync(utf16('\ufeffa: é\r\nb: 2\r\n'))))).toBe('a: é\nb: 2\n');
});

describe('bad input', () => {
  const whole = FORMATS['a JSON list'];
  const bomb = [...'bcdefghijk'].map((name, index) => `${name}: &${name} [${`*${'abcdefghij'[index]},`.repeat(9)}]`);

  test.each([
    ['cut JSON', whole.slice(0, -30), /truncated in the middle of a JSON/],
    ['cut YAML', FORMATS['a YAML list'].split('  kind: Pod')[0]!, /truncated before the `kind: List`/],
    ['cut gzip', gzipSync(whole).subarray(0, 200), /gzip data is truncated/],
    ['a cut log', whole + LOG.slice(0, 60), /truncated in a container's log/],
    ['a missing comma', whole.replace(/\n {8}\},/, '}'), /not valid JSON/],
    ['JSON and then YAML', whole + FORMATS['a YAML list'], /text that is not JSON/],
    ['nothing', '', /it is empty/],
    ['only an error', 'error: You must be logged in\n', /only a message \("error: You must be logged in"\)/],
    ["kubectl's table", 'NAME   STATUS\ncp     Ready\n', /kubectl's table/],
    ['a picture', Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 1]), /neither JSON nor YAML/],
    ['other JSON', '{"name":"app","items":[1,{"a":2}]}', /no Kubernetes objects/],
    ['a kubeconfig', 'apiVersion: v1\nkind: Config\nusers: []\n', /no Kubernetes objects/],
    ['a refusal', json({ kind: 'Status', metadata: {}, message: 'forbidden' }), /refusal \("forbidden"\)/],
    ['items of no kind', json(list(...resources.nodes)), /what kind they are/],
    ['a malformed object', json({ ...objects[0], spec: { taints: 3 } }), /Node\/cp is malformed at spec.taints/],
    ['a mistyped kind', json({ ...objects[0], kind: 'node' }), /kind "node"\. Write Node/],
    ['deep JSON', `{"a":${'['.repeat(5000)}`, /nests more than 200/],
    ['deep YAML', `a: ${'['.repeat(5000)}`, /nests more than 200/],
    ['a cycle of aliases', 'a: &a [*a]', /nests more than 200/],
    ['aliases that multiply', `a: &a [x]\n${bomb.join('\n')}`, /aliases expand/],
    ['an endless string', gzipSync(`{"a":"${'x'.repeat(33 * 2 ** 20)}`, { level: 1 }), /over 32 MiB/],
  ])('%s is refused by name and cause', async (_, content, cause) => {
    const path = save(content);
    const error = await readSnapshot([path]).catch((caught) => caught);
    expect(error).toMatchObject({ exitCode: 2, message: expect.stringMatching(cause) });
    expect(error.message).toContain(`Cannot read ${path}: `);
  });

  test('JSON that is cut anywhere is never taken for whole', async () => {
    const property = fc.asyncProperty(fc.integer({ min: 0, max: whole.length - 2 }), async (length) => {
      await expect(read(whole.slice(0, length))).rejects.toMatchObject({ exitCode: 2 });
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  test('a file that is absent or too large, or that says nothing of a cluster, is refused', async () => {
    await expect(readSnapshot([join(scratch(), 'absent')])).rejects.toThrow('there is no such file');
    const sparse = save('');
    truncateSync(sparse, 17 * 2 ** 30);
    await expect(readSnapshot([sparse])).rejects.toThrow('over 16 GiB');
    await expect(readSnapshot([scratch()])).rejects.toThrow('no file in it');
    await expect(read(json(list()))).rejects.toThrow('describes a cluster');
  });
});
