import { expect, test } from 'vitest';
import { EXIT } from '../../../src/base/errors.ts';
import type { StepContext } from '../../../src/actions/context.ts';
import { runRehearsal } from '../../../src/actions/rehearsal.ts';
import { HostError, type RunResult } from '../../../src/host/host.ts';
import type { RunEventBody } from '../../../src/model/events.ts';
import type { Plan } from '../../../src/model/plan.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { render } from '../../../src/report/formats/index.ts';
import { rehearsalJson, rehearsalReport } from '../../../src/report/rehearsal.ts';
import { runReport } from '../../../src/report/run.ts';
import { cluster, FRESH, FRESH_HA, planFor } from '../plan/clusters.ts';

const to = '1.33.4';
const rehearsalsOf = ({ steps }: Pick<Plan, 'steps'>) =>
  steps.flatMap(({ node, action }) => (action.type === 'rehearse' ? { node, ...action } : []));

test('comes before the backup of each hop, and looks ahead to the later ones', () => {
  const plan = planFor(cluster(FRESH), { to: '1.34.3' });
  const kinds = plan.stages.map(({ kind }) => kind).join();
  expect(kinds.match(/download,copies,rehearsal,backup/g)).toHaveLength(2);
  expect(rehearsalsOf(plan).map(({ hops }) => hops)).toEqual([plan.hops, ['1.34.3']]);
});

test('is for the chosen control planes that have yet to restart, and the first reads the data', () => {
  const tried = (versions: Record<string, string>, nodes?: string[]) =>
    rehearsalsOf(planFor(cluster(versions), { to, nodes })).map(({ node, script }) => [node, script.values.READS_DATA]);
  expect(tried({ ...FRESH_HA, cp1: '1.33.4/1.32.3' })).toEqual([
    ['cp2', true],
    ['cp3', false],
  ]);
  expect(tried(FRESH_HA, ['cp2'])).toEqual([['cp2', true]]);
  expect(tried({ ...FRESH, cp: '1.33.4/1.33.4' })).toEqual([]);
});

test('a pass counts for the same inputs only, and not at all when a rehearsal is asked for', () => {
  const values = (settings = {}, target = to) =>
    rehearsalsOf(planFor(cluster(FRESH), { to: target }, settings))[0]!.script.values;
  expect(values({ rehearsal: true })).toMatchObject({ KEY: values().KEY, REUSE_MINUTES: 0 });
  expect(values({ kubeadm: { patches: '/etc/patches' } }).KEY).not.toBe(values().KEY);
  expect(values({}, '1.33.5').KEY).not.toBe(values().KEY);
});

test('pulls an image of etcd for the copy of an external one', () => {
  const { steps } = planFor(cluster(FRESH, { config: 'etcd: {external: {endpoints: [https://etcd:2379]}}' }), { to });
  expect(steps.find(({ id }) => id.endsWith('cp/images'))?.command).toContain('external:');
  expect(String(rehearsalsOf({ steps })[0]?.script.values.PULLS)).toMatch(/^LIST=(?![^]*external:)/);
});

test('the plan says when it was last run, and when it is skipped', () => {
  const lastRehearsal = {
    formatVersion: 1 as const,
    outcome: 'passed' as const,
    at: '2025-03-01T09:30:12Z',
    hops: [to],
  };
  const hosts = { cp1: { address: 'a', lastRehearsal }, cp2: { address: 'b' } };
  expect(planFor({ ...cluster(FRESH_HA), hosts }, { to }).notes.filter((note) => /rehears/.test(note))).toEqual([
    'Last rehearsal on cp1: passed, for 1.33.4, at 2025-03-01 09:30 UTC.',
    expect.stringMatching(/^Last rehearsal on cp2: none yet/),
  ]);
  const skipped = planFor(cluster(FRESH), { to }, { rehearsal: false });
  expect(rehearsalsOf(skipped)).toEqual([]);
  expect(skipped.notes.join()).toContain('skipped with --no-rehearsal');
});

/** Runs the step on a stand-in for a host, which gives one answer. */
async function runStep(answer: Partial<RunResult> | Error, earlier = {}) {
  const plan = planFor(cluster(FRESH), { to });
  const events: RunEventBody[] = [];
  const scripts: string[] = [];
  const run = async (script: string) => {
    if (scripts.push(script) === 1 && answer instanceof Error) throw answer;
    return { code: 0, stdout: '', stderr: '', ...answer };
  };
  const context = {
    step: { id: 'id' },
    node: 'cp',
    rehearsals: new Map(),
    settings: DEFAULT_SETTINGS,
    ...earlier,
    host: () => ({ run }),
    emit: (event: RunEventBody) => events.push(event),
  };
  const result = await runRehearsal(rehearsalsOf(plan)[0]!, context as unknown as StepContext).catch((error) => error);
  return { plan, result, events, scripts };
}

test.for([
  { code: 127, stderr: 'bash: findmnt: not found' },
  { code: 75, stdout: 'rehearsal\tskipped\t\t\tThe node has no findmnt.\n' },
  new HostError('timeout', 'cp', 'findmnt took too long.'),
])('a rehearsal that cannot run warns with the reason, and lets the upgrade go on', async (answer) => {
  const { result, events } = await runStep(answer);
  expect(result).toBe('done');
  expect(events.at(-1)).toMatchObject({ level: 'warning', message: expect.stringMatching(/incomplete[^]*findmnt/) });
});

const PASS = { node: 'cp', outcome: 'passed', hops: ['1.32.3', to] };

test.for([
  ['a pass', PASS, {}, 'already-done'],
  ['an incomplete one', { ...PASS, outcome: 'incomplete' }, {}, 'done'],
  ['a pass for another release', { ...PASS, hops: ['1.32.3', '1.33.1'] }, {}, 'done'],
  ["another node's pass", { ...PASS, node: 'cp2' }, {}, 'done'],
  ['a pass, with --rehearsal', PASS, { rehearsal: true }, 'done'],
  ['a pass, with a hook', PASS, { hooks: { afterNode: [{ run: 'true' }] } }, 'done'],
])('a later hop of the same run, after %s', async ([, earlier, settings, expected]) => {
  const { result, scripts } = await runStep(
    {},
    { rehearsals: new Map([[earlier.node, earlier]]), settings: { ...DEFAULT_SETTINGS, ...settings } },
  );
  expect([result, scripts.length > 0]).toEqual([expected, expected === 'done']);
});

test("a mirror's token stays out of the events", async () => {
  const stdout = `rehearsal\tunfetched\t${to}\t\tE: Failed to fetch https://mirror.example/s3cr3t/deb/Release\n`;
  const said = JSON.stringify((await runStep({ code: 75, stdout })).events);
  expect(said).toContain('mirror.example');
  expect(said).not.toContain('s3cr3t');
});

test('a blocker stops the run, is recorded, and shows in every format', async () => {
  const stdout = `rehearsal\tfingerprint\t\t\tabc\nrehearsal\texited\t${to}\tetcd\tError: <script>SiteFault\n`;
  const { plan, result, events, scripts } = await runStep({ stdout });
  expect(result).toMatchObject({ exitCode: EXIT.blocked, message: expect.stringContaining('SiteFault') });
  expect(scripts[1]).toContain('"outcome":"blocked","fingerprint":"abc"');

  const rehearsals = events.flatMap((event) => (event.type === 'rehearsal' ? event.rehearsal : []));
  const rehearsed = { to, rehearsals, cluster: { time: '2025-03-01T09:30:12Z' } };
  expect(rehearsalJson(rehearsed)).toMatchObject({
    verdict: 'blocked',
    complete: false,
    findings: [{ nodes: ['cp'] }],
  });
  const style = { width: 100, colour: false };
  for (const format of ['text', 'markdown', 'html'] as const)
    expect(render(rehearsalReport(rehearsed), format, style)).toContain('SiteFault');
  const history = events.map((event) => ({ ...event, time: rehearsed.cluster.time }));
  expect(render(runReport(plan, 'html', history), 'html', style)).toMatch(/Rehearsal[^]*&#60;script&#62;SiteFault/);
});
