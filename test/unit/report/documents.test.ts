import { describe, expect, it } from 'vitest';
import type { AddressRange } from '../../../src/model/plan.ts';
import { renderHtml } from '../../../src/report/html/index.ts';
import { layOutRanges } from '../../../src/report/html/range-layout.ts';
import { renderMarkdown } from '../../../src/report/markdown.ts';
import { timelineOf } from '../../../src/report/timeline.ts';
import { runbookCommands } from '../../support/runbook.ts';
import { at, finding, plan, stoppedRun } from './samples.ts';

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
    expect(page.match(/(?<=<td>worker-)\d+/g)?.map(Number)).toEqual(
      Array.from({ length: 5000 }, (_, index) => index + 1),
    );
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

it('keeps each attempt at a step in the timeline, and does not call a cut-off run done', () => {
  const started = { type: 'step-started', step: 'a', node: 'cp', title: 'Drain' } as const;
  const timeline = timelineOf([
    at(0, started),
    at(2, { type: 'step-finished', step: 'a', result: 'failed', seconds: 2, error: 'no' }),
    at(3, started),
    at(9, { type: 'evicted', step: 'a', pod: 'shop/web' }),
  ]);
  expect(timeline?.attempts).toMatchObject([
    { label: 'cp: Drain', start: 0, seconds: 2, result: 'failed', evicted: 0 },
    { start: 3, seconds: 6, result: 'unfinished', evicted: 1 },
  ]);
  expect(timeline?.outcome.mark).toBe('warning');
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
