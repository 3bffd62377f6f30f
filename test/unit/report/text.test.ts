import { execFileSync } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { describe, expect, it } from 'vitest';
import { renderExplanation, renderIndex, renderStory } from '../../../src/report/explain.ts';
import { renderSummary } from '../../../src/report/findings.ts';
import { renderOutcome } from '../../../src/report/outcome.ts';
import { renderPlan } from '../../../src/report/plan.ts';
import { styleFor } from '../../../src/report/style.ts';
import { renderWalk } from '../../../src/report/walk.ts';
import { finding, plan, PLAIN, step } from './samples.ts';

const text = (...args: Parameters<typeof plan>) => renderPlan(plan(...args), 'text', PLAIN);
const flat = (output: string) => output.replace(/\s+/g, ' ');

describe('the text plan', () => {
  it('reads as the golden file does', async () => {
    const output = await text({
      findings: [
        finding({ check: 'runtime', severity: 'warning', lowered: 'ignored: a lab', hop: '1.35.0', evidence: [] }),
        finding(),
      ],
      skipped: ['packages', 'images'].map((check) => ({ check, reason: 'no host facts' })),
      partial: [{ check: 'removed-apis', reason: 'Helm releases were refused' }],
      assumptions: ['Every node uses apt.'],
      notes: ['With one control plane, the API is away while it restarts. Running pods are not affected by this.'],
    });
    await expect(output).toMatchFileSnapshot('golden/plan.txt');
  });

  it.each([40, 80, 120])('wraps prose at %i columns, and never a command', async (width) => {
    const command = `kubectl get ${'pods,'.repeat(40)}nodes -A`;
    const words = 'many short words '.repeat(20);
    const long = plan({
      findings: [finding({ message: words, impact: words, evidence: [], fix: `${words}\`${command}\`\n  ${command}` })],
      steps: [step({ title: words, command })],
    });
    const lines = (await renderPlan(long, 'text', { width, colour: false }, { explain: true })).split('\n');
    expect(lines.filter((line) => line.includes(command))).toHaveLength(3);
    expect(lines.filter((line) => line.length > width && !line.includes(command))).toEqual([]);
  });

  it('prints a here-document so that it still runs when pasted', () => {
    const fix = "Run:\n  cat <<'EOF'\n  a:\n    b: 1\n\n  ---\n  EOF\nThat is all.";
    const output = renderSummary(plan({ findings: [finding({ fix })] }), PLAIN);
    const pasted = output.slice(output.indexOf('Run:') + 4, output.indexOf('That is all.'));
    expect(execFileSync('bash', ['-c', pasted], { encoding: 'utf8' })).toBe('a:\n  b: 1\n\n---\n');
  });

  it.each([
    "echo 'a:\nb: 1'",
    'echo "it\'s\n\\"so\\""',
    'echo a\\\nb',
    "echo \"'\" 'a\nb'",
    "# it's plain\necho 'a' \\\n  b\ncat <<<c",
  ])('prints %j so that it does the same when pasted', async (command) => {
    const output = await text({ steps: [step({ command })] });
    const pasted = output.slice(output.indexOf('(as root)') + 9, output.indexOf('✔ Ready'));
    const run = (script: string) => execFileSync('bash', ['-c', script], { encoding: 'utf8' });
    expect(run(pasted)).toBe(run(command));
  });

  it('names a missing input once, with every check that it held back', async () => {
    const reason = 'no hosts; collect with `a; b`';
    const output = await text({
      skipped: ['images', 'packages'].map((check) => ({ check, reason })),
      partial: [{ check: 'runtime', reason: `${reason}; cp is unknown` }],
    });
    expect(output).toContain(
      `○ ${reason}\n  - Skipped: images, packages\n  - Partly checked: runtime (cp is unknown)\n`,
    );
  });

  it('says that it is incomplete only when it is', async () => {
    expect(await text()).not.toContain('incomplete');
    expect(await text({ skipped: [{ check: 'images', reason: 'offline' }] })).toMatch(
      /incomplete.*1 check skipped.\n$/,
    );
  });

  it('says when there is nothing to do', async () => {
    expect(await text({ from: '1.33.4', steps: [] })).toMatch(/✔ Nothing to do for 1.33.4.\n$/);
  });

  it('names each hop', async () => {
    const output = await text({ to: '1.34.3', hops: ['1.33.4', '1.34.3'], steps: [step(), step({ hop: '1.34.3' })] });
    expect(output).toMatch(/to 1.34.3, by way of 1.33.4[^]*control plane \(1.33.4\)[^]*control plane \(1.34.3\)/);
  });

  it('adds only colour when it has colour', async () => {
    const blocked = plan({ findings: [finding()] });
    const coloured = await renderPlan(blocked, 'text', { ...PLAIN, colour: true });
    expect(coloured).toContain('\u001b[31m');
    expect(stripVTControlCharacters(coloured)).toBe(await renderPlan(blocked, 'text', PLAIN));
  });

  it('sums up without the steps', () => {
    const summary = renderSummary(
      plan({ findings: [finding({ severity: 'warning' })], notes: ['Expect an outage.'] }),
      PLAIN,
    );
    expect(summary).toMatch(/4 steps, about 8m[^]*▲ cidr-overlap[^]*Expect an outage[^]*Ready for 1.33.4/);
    expect(summary).not.toContain('kubeadm upgrade apply');
  });
});

describe('a large cluster', () => {
  it('shows alike workers once, and one that differs in full', async () => {
    const large = plan({}, 5000);
    large.steps.find(({ id }) => id === 'worker-77/kubelet')!.command = 'dnf install kubelet';
    const output = await renderPlan(large, 'text', PLAIN);
    expect(output.split('\n').length).toBeLessThan(60);
    expect(output.match(/kubectl drain \S+/g)).toEqual(['kubectl drain worker-1', 'kubectl drain worker-77']);
    expect(flat(output)).toContain('Steps 2 to 4 are repeated, with only the name changed, for worker-2,');
    expect(flat(output)).toContain('worker-5 and 4994 more.');
  });

  it('leaves out a command that would flood the screen, rather than cut it', async () => {
    const output = await text({ steps: [step({ command: `kubectl taint ${'node '.repeat(5000)}` })] });
    expect(output).toContain('Too long to show (25014 characters)');
    expect(output).not.toContain('kubectl taint');
  });

  it('groups the first worker too, after a step for the whole cluster', async () => {
    const steps = [step({ node: undefined, phase: 'node' }), ...plan({}, 5).steps.slice(1)];
    expect((await text({ steps }, 5)).match(/kubectl drain/g)).toHaveLength(1);
  });

  it('shows each of a few workers', async () => {
    expect((await text({}, 3)).match(/kubectl drain/g)).toHaveLength(3);
  });

  it('cuts long evidence and many findings with a count, and keeps them all in JSON', async () => {
    const evidence = Array.from({ length: 500 }, (_, index) => `node ${index}`);
    const large = plan({ findings: Array.from({ length: 40 }, () => finding({ evidence })) }, 5000);
    const output = await renderPlan(large, 'text', PLAIN);
    expect(output).toContain('… and 488 more');
    expect(output).toContain('… and 30 more from cidr-overlap');
    expect(output).toContain('Blocked: 40 blockers');
    const json = JSON.parse(await renderPlan(large, 'json', PLAIN));
    expect([json.findings.length, json.findings[0].evidence.length, json.steps.length]).toEqual([40, 500, 15001]);
  });
});

it("gives JSON the contract's fields, and not the internal action", async () => {
  const json = JSON.parse(await renderPlan(plan({ findings: [finding()] }), 'json', PLAIN));
  expect(json).toMatchObject({ formatVersion: 1, from: '1.32.3', verdict: 'blocked', findings: [finding()] });
  expect(json.steps[0]).toEqual({ ...step(), action: undefined, kind: 'shell', doneWhen: 'test -e /done' });
  expect(json.steps[2]).toMatchObject({ kind: 'drain', node: 'worker-1', moves: ['shop/web-of-worker-1'] });
});

describe('the walk', () => {
  it('has a piece for every step of every node, with its pods and gates', () => {
    const walk = renderWalk(plan({}, 10), PLAIN);
    expect(walk.steps).toHaveLength(31);
    expect(walk.steps[0]).toContain('on cp (as root)');
    expect(walk.steps[28]).toMatch(/only if cni and dns pass/);
    expect(walk.steps[29]).toMatch(/where kubectl works[^]*kubectl drain worker-10 [^]*shop\/web-of-worker-10/);
    expect(walk.intro).not.toContain('would stop');
  });

  it('marks where a blocked run would stop, and goes on', () => {
    const walk = renderWalk(plan({ findings: [finding()] }), PLAIN);
    expect(walk.intro).toMatch(/✖ cidr-overlap[^]*A real run would stop here/);
    expect(walk.steps).toHaveLength(4);
    expect(walk.outro).toMatch(/Nothing was changed[^]*Blocked[^]*cidr-overlap/);
  });

  it('says why only when asked', () => {
    expect(renderWalk(plan(), PLAIN, { explain: true }).steps[0]).toContain(step().why);
    expect(renderWalk(plan(), PLAIN).steps[0]).not.toContain(step().why);
  });

  it('calls a rollback a rollback', () => {
    const back = plan({ from: '1.33.4', to: '1.32.3', passed: [], steps: [step({ phase: 'rollback' })] });
    const walk = renderWalk(back, PLAIN);
    expect(walk.intro).toContain('Rollback from 1.33.4 to 1.32.3');
    expect(walk.outro).toContain('Ready to roll back to 1.32.3');
  });
});

it.each([
  [{ isTTY: true }, {}, true],
  [{}, {}, false],
  [{ isTTY: true }, { NO_COLOR: '1' }, false],
  [{ isTTY: true }, { NO_COLOR: '' }, true],
  [{ isTTY: true }, { TERM: 'dumb' }, false],
  [{ isTTY: true }, { FORCE_COLOR: '0' }, false],
  [{}, { FORCE_COLOR: '1' }, true],
])('for %j and %j, colour is %s', (stream, env, colour) => {
  expect(styleFor(stream, env).colour).toBe(colour);
});

it('follows the width of the terminal, within reason', () => {
  expect([0, 10, 90, 300].map((columns) => styleFor({ isTTY: true, columns }, {}).width)).toEqual([100, 40, 90, 120]);
});

it('ends a run with the command that carries on', () => {
  const event = { type: 'finished', outcome: 'interrupted', message: 'Stopped.', resume: 'upgrade apply' } as const;
  expect(renderOutcome(event, PLAIN)).toBe('▲ Stopped.\n  To carry on:\n    upgrade apply\n');
});

it('explains checks and examples, and lists them', () => {
  const entry = { id: 'dns', title: 'Names resolve' };
  expect(renderExplanation({ ...entry, looksAt: 'Pods.', why: 'Outage.', fix: 'Mend.' }, PLAIN)).toMatch(
    /^dns {2}Names resolve\n\nWhat it looks at\n {2}Pods.\n\nWhy it matters\n {2}Outage.\n\nHow to fix it\n {2}Mend.\n$/,
  );
  expect(renderStory({ ...entry, story: 'One.\n\nTwo.', provenance: 'Written.' }, PLAIN)).toMatch(
    /One.\n\n {2}Two.[^]*Written.[^]*upgrade plan --example dns/,
  );
  expect(renderIndex([{ heading: 'Gates', entries: [entry, { id: 'pod-network', title: 'Pods' }] }], PLAIN)).toContain(
    'Gates\n  dns          Names resolve\n  pod-network  Pods\n',
  );
});
