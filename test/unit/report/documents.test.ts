import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { Downtime } from '../../../src/model/gate.ts';
import type { AddressRange } from '../../../src/model/plan.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { makePlan } from '../../../src/plan/plan.ts';
import { readExample } from '../../../src/read/examples.ts';
import { layOutRanges } from '../../../src/report/ranges.ts';
import { runbookCommands } from '../../support/runbook.ts';
import { asDocument, at, finding, plan, step, stoppedRun } from './samples.ts';

const [renderHtml, renderMarkdown] = [asDocument.bind(null, 'html'), asDocument.bind(null, 'markdown')];

describe('the runbook', () => {
  it('reads as the golden file does', async () => {
    const markdown = renderMarkdown(plan({ findings: [finding({ severity: 'warning' })] }), stoppedRun());
    await expect(markdown).toMatchFileSnapshot('golden/runbook.md');
  });

  it('gives back every step of every node with its place, and no fix', () => {
    const commands = runbookCommands(renderMarkdown(plan({ findings: [finding()] }, 50), stoppedRun()));
    expect(commands).toHaveLength(151);
    expect(commands[0]).toEqual({ node: 'cp', command: 'kubeadm upgrade apply v1.33.4 --yes' });
    expect(commands.slice(-2)).toEqual([
      { command: 'kubectl drain worker-50 --ignore-daemonsets' },
      { node: 'worker-50', command: 'systemctl restart kubelet' },
    ]);
  });

  /** With a budget that allows no eviction. */
  async function planWith(settings: object) {
    const snapshot = await readExample('healthy');
    for (const budget of snapshot.resources.budgets!) {
      budget.spec = { selector: budget.spec!.selector, maxUnavailable: 0 };
      delete budget.status;
    }
    return makePlan(snapshot, { settings: { ...DEFAULT_SETTINGS, ...settings } });
  }

  it.each([
    [{ surge: true }, /kubectl cordon worker\n[^#]*default\/web[^#]*add-extra-pods.sh\nEND\nkubectl drain worker /],
    [{ surge: true }, /kubectl uncordon worker\n[^#]*remove-extra-pods.sh/],
    [{ waitForJobsSeconds: 90 }, /SECONDS \+ 90[^#]*spec.nodeName=worker,[^#]*done\nkubectl drain worker /],
    [{ ignore: { 'slow-termination:shop/db': '' } }, /kubectl drain worker .* --skip-wait-for-delete-timeout/],
    [{ ignore: { images: '' } }, /The plan ignores this check, so continue if the block fails/],
    [{ gates: [{ name: 'shop', kind: 'tcp', target: 'shop:80' }] }, /your own gates, so run `upgrade verify`/],
  ])('does what a run does with %j', async (settings, text) => {
    expect(renderMarkdown(await planWith(settings))).toMatch(text);
    expect(renderMarkdown(await planWith({}))).not.toMatch(text);
  });

  it('defines each script once, and gives each step exactly the script and the values of a real run', async () => {
    const planned = makePlan(await readExample('ha'), { settings: DEFAULT_SETTINGS });
    const markdown = renderMarkdown(planned);
    const commands = runbookCommands(markdown);
    const [saves, steps] = [commands.slice(0, -planned.steps.length), commands.slice(-planned.steps.length)];
    const root = mkdtempSync(join(tmpdir(), 'runbook-'));
    onTestFinished(() => rmSync(root, { recursive: true }));
    const rooted = (text: string, node = 'kubectl') =>
      text.replace(/(~|\/root)(?=\/upgrade-runbook)/g, join(root, node));
    for (const { node, command } of saves) expect(spawnSync('bash', ['-ec', rooted(command, node)]).status).toBe(0);

    const expanded = (text: string, node?: string): string =>
      text
        .replace(/^bash -euo pipefail <<'END'\n([^]*)\nEND$/, '$1')
        .replace(/^\(\nset -euo pipefail\n([^]*)\n\)$/, '$1')
        .replace(/^(?:source|bash -euo pipefail) (\S+\/upgrade-runbook\/\S+)$/m, (_, path) =>
          expanded(readFileSync(rooted(path, node), 'utf8'), node),
        )
        .replace(
          /^if bash (\S+\/upgrade-runbook\/\S+) .* exit 0; fi/,
          (_, path) => `unless ${readFileSync(rooted(path, node), 'utf8')}`,
        );
    const asInRun = ({ id, action, command }) =>
      id.endsWith('/backup') ? `unless ${action.doneWhen}\n${command}` : command;
    const withoutBlanks = (text: string) => text.replace(/\n+/g, '\n').trim();
    expect(steps.map(({ command, node }) => withoutBlanks(expanded(command, node)))).toEqual(
      planned.steps.map(asInRun).map(withoutBlanks),
    );
    const files = markdown.match(/^cat >\S+upgrade-runbook\S+/gm)!;
    expect(new Set(files).size).toBe(files.length);
    expect(markdown.match(/kind: DaemonSet/g)!.length).toBeLessThan(3);
  });

  it("stops a block of several lines at its first failure, and leaves the reader's shell open", () => {
    const [block] = runbookCommands(renderMarkdown(plan({ steps: [step({ command: 'false\necho went on' })] })));
    expect(spawnSync('bash', ['-c', `${block!.command}\necho "ended $?"`], { encoding: 'utf8' }).stdout).toBe(
      'ended 1\n',
    );
  });

  it('warns against following a blocked plan', () => {
    expect(renderMarkdown(plan({ findings: [finding()] }))).toContain('Do not start');
    expect(renderMarkdown(plan())).not.toContain('Do not start');
  });

  it('is refused by its reader when a command has no place', () => {
    expect(() => runbookCommands('Run:\n\n```bash\nls\n```\n')).toThrow('does not say where');
  });
});

describe('the page', () => {
  it('needs no network and no scripts', () => {
    expect(renderHtml(plan({ findings: [finding()] }), stoppedRun())).not.toMatch(
      /<script|<link|src=|href=|url\(|@import/,
    );
  });

  it("puts a run's outcome, gates and timeline before the plan", () => {
    expect(renderHtml(plan(), stoppedRun())).toMatch(/A gate stopped the run[^]*i\/o timeout[^]*Timeline[^]*The plan/);
    expect(renderHtml(plan())).not.toContain('Timeline');
  });

  it('lists 5,000 nodes in order, and their steps once', () => {
    const page = renderHtml(plan({}, 5000));
    expect(
      page
        .split('Appendix')[1]!
        .match(/(?<=<td>worker-)\d+/g)
        ?.map(Number),
    ).toEqual(Array.from({ length: 5000 }, (_, index) => index + 1));
    expect(page.match(/kubectl drain/g)).toHaveLength(1);
  });
});

it.each([renderHtml, renderMarkdown])("keeps secrets in a run's messages out of its report", (render) => {
  const report = render(plan(), [at(0, { type: 'finished', outcome: 'failed', message: 'password=hunter2' })]);
  expect(report).toContain('password=REDACTED');
});

it.each([renderHtml, renderMarkdown])('reports a blocker that only a later hop met', (render) => {
  const events = [plan(), plan({ findings: [finding()] })].map((each) => at(0, { type: 'plan', plan: each }));
  expect(render(plan(), events)).toMatch(/What blocked a later hop[^]*The pod network contains/);
  expect(render(plan(), events.slice(1))).not.toContain('later hop');
});

it('reports the measured downtime, the longest first, and claims nothing that was not watched', () => {
  const outage = (seconds: number, ongoing?: boolean) => ({ from: '2025-09-01T09:31:05.000Z', seconds, ongoing });
  const report = (downtime: Downtime) => renderMarkdown(plan(), [at(0, { type: 'downtime', downtime })]);
  const services = [
    { service: 'shop/db', outages: [outage(3)] },
    { service: 'shop/web', outages: [outage(70, true)] },
  ];
  const whole = report({ api: [outage(20), outage(5)], services });
  expect(whole).toContain('down for 25s. Without a ready endpoint: shop/web (1m10s, still down) and shop/db (3s).');
  expect(whole).toContain('| API | 25s | 20s from 09:31:05 and 5s from 09:31:05 |\n| Service shop/web |');
  expect(report({ api: [], services: [] })).toContain('not seen down. No Service was seen without');
  expect(report({ api: [] })).toContain('could not be watched');
});

it('keeps each attempt at a step in the timeline, and does not call a cut-off run done', () => {
  const started = { type: 'step-started', step: 'a', node: 'cp', title: 'Drain' } as const;
  const report = renderMarkdown(plan(), [
    at(0, started),
    at(2, { type: 'step-finished', step: 'a', result: 'failed', seconds: 2, error: 'no' }),
    at(3, started),
    at(9, { type: 'evicted', step: 'a', pod: 'shop/web' }),
  ]);
  expect(report).toContain('| +0s | cp: Drain | 2s | failed |\n| +3s | cp: Drain | 6s | unfinished, 1 pod evicted |');
  expect(report).toContain('▲ The run had not ended');
});

describe('the picture of the address ranges', () => {
  const range = (use: AddressRange['use'], cidr: string, ...overlaps: string[]) => ({
    use,
    cidr,
    source: cidr,
    overlaps,
  });

  it('keeps a /24 in a /16 beside a /12 visible, and in its place', () => {
    const [layout] = layOutRanges([
      range('nodes', '192.168.72.130/24', '192.168.0.0/16'),
      range('pods', '192.168.0.0/16', '192.168.72.130/24'),
      range('services', '10.96.0.0/12'),
    ]);
    const [services, pods, nodes] = layout!.rows;
    expect(services!.to).toBeLessThan(pods!.from);
    expect(nodes!.from).toBeGreaterThan(pods!.from);
    expect(nodes!.to).toBeLessThan(pods!.to);
    expect(nodes!.to - nodes!.from).toBeGreaterThan(0.1);
    expect(layout!.clashes).toEqual([{ from: nodes!.from, to: nodes!.to }]);
  });

  it('shows no clash where one range holds another by design', () => {
    expect(layOutRanges([range('pods', '10.0.0.0/8'), range('pods', '10.1.0.0/16')])[0]!.clashes).toEqual([]);
  });

  it('draws IPv6 apart, and passes over what is not a range', () => {
    const layouts = layOutRanges([
      range('pods', 'fd00::/48', 'fd00::5/128'),
      range('nodes', 'fd00::5/128', 'fd00::/48'),
      range('pods', '10.244.0.0/16'),
      range('route', 'nonsense'),
    ]);
    expect(layouts.map(({ family, rows, clashes }) => [family, rows.length, clashes.length])).toEqual([
      ['IPv4', 1, 0],
      ['IPv6', 2, 1],
    ]);
  });

  it('merges thousands of nodes, but not the one that collides', () => {
    const nodes = Array.from({ length: 5000 }, (_, index) => range('nodes', `10.0.${index >> 8}.${index & 255}/32`));
    const stray = range('nodes', '10.244.0.9/32', '10.244.0.0/16');
    const [layout] = layOutRanges([...nodes, stray, range('pods', '10.244.0.0/16', stray.source)]);
    expect(layout!.rows.map((row) => row.ranges.length)).toEqual([5000, 1, 1]);
    expect(layout!.clashes).toHaveLength(1);
  });

  it('counts what finds no room, and keeps what collides', () => {
    const mixed = Array.from({ length: 100 }, (_, index) => range(index % 2 ? 'nodes' : 'route', `10.0.${index}.0/24`));
    const [layout] = layOutRanges([
      ...mixed,
      range('nodes', '10.9.0.1/32', '10.9.0.0/16'),
      range('pods', '10.9.0.0/16'),
    ]);
    expect([layout!.rows.length, layout!.omitted, layout!.clashes.length]).toEqual([24, 78, 1]);
  });
});
