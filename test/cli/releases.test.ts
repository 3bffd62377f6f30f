import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import * as library from '../../src/index.ts';
import { upgrade } from './support.ts';

/** One folder a release, named after its commit. Each file is that release's own output, or its example. */
const RELEASES = join(import.meta.dirname, 'releases');

/** The path and type of every field, as in `steps[].id: string`. */
function fieldsOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return [...new Set(value.flatMap((item) => fieldsOf(item, `${path}[]`)))];
  if (typeof value !== 'object' || value === null) return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, each]) => fieldsOf(each, `${path}.${key}`));
}

const lacking = (old: string[], now: string[]) => old.filter((each) => !now.includes(each));
const eventsIn = (text: string) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

describe.each(readdirSync(RELEASES))('a program written against %s', (release) => {
  const file = (name: string) => join(RELEASES, release, name);
  const wrote = (name: string) => gunzipSync(readFileSync(file(`${name}.gz`))).toString();
  const from = ['--from', file('snapshot.json.gz')];

  test('finds every step of a plan, with its ID, node, phase and kind, in the same order', async () => {
    const { code, stdout } = await upgrade(['plan', ...from, '--to', '1.34.3', '--every-minor', '-o', 'json']);
    const [old, now] = [wrote('plan.json'), stdout].map((text) => JSON.parse(text));
    const stepsOf = (plan: library.Plan) =>
      plan.steps.map(({ id, node, phase, hop, kind }) => [id, node, phase, hop, kind].join());

    expect(code).toBe(0);
    expect(stepsOf(now).filter((step) => stepsOf(old).includes(step))).toEqual(stepsOf(old));
    expect(now).toMatchObject({ formatVersion: 1, from: old.from, to: old.to, hops: old.hops, nodes: old.nodes });
  });

  test('without --every-minor, misses only the steps of the workers in the minor that they skip', async () => {
    const { stdout } = await upgrade(['plan', ...from, '--to', '1.34.3', '-o', 'json']);
    const [old, now] = [wrote('plan.json'), stdout].map((text) => JSON.parse(text).steps.map(({ id }) => id));
    expect(lacking(old, now).filter((id) => !id.startsWith('1.33.4/worker'))).toEqual([]);
  });

  test('finds every field of a blocked plan, and the same exit code', async () => {
    const { code, stdout } = await upgrade(['plan', '--example', 'cidr-overlap', '-o', 'json']);
    expect(code).toBe(3);
    expect(lacking(fieldsOf(JSON.parse(wrote('blocked-plan.json'))), fieldsOf(JSON.parse(stdout)))).toEqual([]);
  });

  test('finds the events of a dry run, with their fields', async () => {
    const old = eventsIn(wrote('events.jsonl'));
    const now = eventsIn((await upgrade(['apply', '--dry-run', ...from, '-o', 'json'])).stdout);
    expect(now.map(({ type }) => type)).toEqual(old.map(({ type }) => type));
    expect(lacking(fieldsOf(old), fieldsOf(now))).toEqual([]);
  });

  test('finds every check, gate and example', async () => {
    const idsOf = (text: string) =>
      Object.entries(JSON.parse(text)).flatMap(([list, items]) =>
        Array.isArray(items) ? items.map((item) => `${list}/${item.id ?? item.name}`) : [],
      );
    const old = idsOf(wrote('explain.json'));
    expect(old).toEqual(expect.arrayContaining(['checks/cidr-overlap', 'gates/dns', 'examples/healthy']));
    expect(lacking(old, idsOf((await upgrade(['explain', '-o', 'json'])).stdout))).toEqual([]);
  });

  test.each(
    wrote('help.txt')
      .split(/^(?=Usage: )/m)
      .map((help) => [help.split(' ')[2]!, help]),
  )('finds every flag of %s', async (command, help) => {
    const flagsIn = (text: string) => text.match(/^ {2}(-\w, )?--[\w-]+( [<[])?/gm)!;
    const short = (await upgrade([command, '--help'])).stdout;
    const all = short.includes('--help-all') ? (await upgrade([command, '--help-all'])).stdout : short;
    expect(lacking(flagsIn(help), flagsIn(all))).toEqual([]);
  });

  test('finds the exported functions, and its config opens', async () => {
    const checks = JSON.parse(wrote('explain.json')).checks.map(({ id }: { id: string }) => id);
    expect(library.plan(await library.readSnapshot([file('snapshot.json.gz')]))).toMatchObject({ verdict: 'ready' });
    expect(lacking(['plan', 'readExample', 'readSnapshot', 'UpgradeError'], Object.keys(library))).toEqual([]);
    expect(await loadConfig(file('upgrade.yaml'), checks)).toMatchObject({
      to: '1.33',
      ssh: { sshUser: 'ubuntu', perNode: { 'gpu-1': { port: 2222, proxyJump: 'bastion.example.com' } } },
      settings: { maxParallel: '25%', drainTimeoutSeconds: 900, hooks: { afterNode: [{ on: 'node' }] } },
    });
  });
});
