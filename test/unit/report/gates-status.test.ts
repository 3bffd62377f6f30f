import { describe, expect, it } from 'vitest';
import type { GateResult } from '../../../src/model/gate.ts';
import type { Status } from '../../../src/model/status.ts';
import { render } from '../../../src/report/formats/index.ts';
import { gatesJson, gatesReport } from '../../../src/report/gates.ts';
import { statusReport } from '../../../src/report/status.ts';
import { CLUSTER, failedGate, gate, PLAIN, status } from './samples.ts';

const FORMATS = ['text', 'markdown', 'html'] as const;
const renderGates = (results: GateResult[], format: (typeof FORMATS)[number]) =>
  render(gatesReport(results, CLUSTER), format, PLAIN);
const renderStatus = (found: Status, format: (typeof FORMATS)[number]) =>
  render(statusReport(found, CLUSTER), format, PLAIN);

it.each(FORMATS)('names the cluster and the time in %s', (format) => {
  for (const output of [renderGates([gate()], format), renderStatus(status(), format)]) {
    expect(output).toMatch(/admin@shop at https\\?:\/\/192.0.2.10:6443, 2025-09-01 09:29 UTC/);
  }
});

describe('gates', () => {
  it('read as the golden file does, with a shared cause told once', async () => {
    const results = [
      gate({ notes: ['win-1 runs Windows and is left out.'] }),
      failedGate(),
      failedGate({ gate: 'api-service', problems: [], paths: [], failedBefore: false }),
      gate({ gate: 'pod-network', status: 'skipped', summary: 'Skipped with --skip-gate' }),
    ];
    await expect(renderGates(results, 'text')).toMatchFileSnapshot('golden/gates.txt');
  });

  it.each(FORMATS)('diagnose a failure in %s', (format) => {
    const output = renderGates([gate(), failedGate()], format);
    for (const part of ['1 gate failed: dns', 'timed out', 'i/o timeout', 'was there before', 'Move the pool']) {
      expect(output).toContain(part);
    }
  });

  it.each(FORMATS)('are not green in %s when one has a warning', (format) => {
    const output = renderGates([gate({ warning: 'Not healthy: shop/web' })], format);
    expect(output).toContain('Not healthy: shop/web');
    expect(output).toContain('1 gate passed, with a warning from cni.');
    expect(output).not.toContain('✔');
  });

  it('do not guess when a fault began', () => {
    expect(renderGates([failedGate({ failedBefore: undefined })], 'text')).not.toContain('before the upgrade');
  });

  it('keep the table small, with the failing path in it', () => {
    const paths = Array.from({ length: 900 }, (_, index) => ({ from: `n${index}`, to: 'dns', ok: index !== 800 }));
    const output = renderGates([failedGate({ paths })], 'text');
    expect(output).toMatch(/n800 +dns +✖/);
    expect(output.split('\n').length).toBeLessThan(25);
  });

  it('give their results and a verdict as JSON', () => {
    const json = (results: ReturnType<typeof gate>[]) => gatesJson(results, CLUSTER);
    expect(json([failedGate()])).toEqual({
      formatVersion: 1,
      verdict: 'failed',
      complete: true,
      cluster: CLUSTER,
      gates: [failedGate()],
    });
    expect(json([gate(), gate({ status: 'skipped' })])).toMatchObject({ verdict: 'passed', complete: false });
    expect(json([gate({ status: 'skipped' })])).toMatchObject({ verdict: 'skipped', complete: false });
  });
});

describe('status', () => {
  const run = {
    formatVersion: 1,
    from: '1.32.3',
    to: '1.33.4',
    startedAt: '2025-09-01T09:30:00.000Z',
    moved: true,
  } as const;
  const backup = {
    node: 'cp',
    path: '/var/backups/1',
    from: '1.32.3',
    to: '1.33.4',
    takenAt: run.startedAt,
    kilobytes: 4300,
  };
  const text = (fields: Parameters<typeof status>[0]) => renderStatus(status(fields), 'text');

  it('reads as the golden file does', async () => {
    const output = text({
      nodes: [
        status().nodes[0]!,
        { name: 'w', role: 'worker', ready: false, cordonedBy: 'upgrade', kubelet: '1.32.3' },
      ],
      unfinished: '1.33.4',
      run: { ...run, state: 'stopped', message: 'The dns gate failed.' },
      lock: { identity: 'me@laptop (pid 7)', alive: false },
      backups: [{ ...backup, state: 'ready' }],
      notes: ['The backups on cp2 could not be read.'],
    });
    await expect(output).toMatchFileSnapshot('golden/status.txt');
  });

  it('names the holder of a live lock, and does not suggest a second run', () => {
    const output = text({
      unfinished: '1.33.4',
      run: { ...run, state: 'running' },
      lock: { identity: 'me', alive: true },
    });
    expect(output).toMatch(/is under way.\n {2}me holds the lock/);
    expect(output).not.toContain('upgrade apply');
  });

  it('puts an unfinished rollback before the upgrade that it undoes', () => {
    const output = text({
      unfinished: '1.33.4',
      openChanges: [{ kind: 'rollback', objects: [], description: '', finish: 'upgrade rollback' }],
    });
    expect(output).toMatch(/upgrade rollback\n$/);
  });

  it('groups alike nodes, and names the odd one out', () => {
    const nodes = Array.from({ length: 5000 }, (_, index) => ({
      ...status().nodes[1]!,
      name: `w${index}`,
      ready: index !== 42,
    }));
    expect(text({ nodes })).toMatch(/w0 and 4998 more +worker +Ready.*\n +w42 +worker +NotReady/);
  });

  it.each(FORMATS)('says that all is quiet in %s', (format) => {
    expect(renderStatus(status(), format)).toContain('No upgrade is under way: 2 nodes on 1.33.4.');
  });

  it.each(FORMATS)('shows illegal skew in %s, and is then not green', (format) => {
    const breach = 'The kubelet on cp, 1.33.4, is newer than the API server, 1.32.3.';
    const output = renderStatus(status({ skew: [breach] }), format);
    expect(output).toMatch(/✖.*The versions break the skew policy/);
    expect(output).toContain(breach);
    expect(output).not.toContain('✔');
  });

  it.each(FORMATS)('lists a lasting fix in %s, and stays green', (format) => {
    const fix = { id: 'a', check: 'cni-rbac-drift', title: 'Grant it', objects: ['ClusterRole/x'], appliedAt: '' };
    expect(renderStatus(status({ fixes: [fix] }), format)).toMatch(/Grant it[^]*✔|✔[^]*Grant it/);
  });
});
