import { describe, expect, it } from 'vitest';
import { renderGates } from '../../../src/report/gates.ts';
import { renderStatus } from '../../../src/report/status.ts';
import { failedGate, gate, PLAIN, status } from './samples.ts';

describe('gates', () => {
  it('read as the golden file does, with a shared cause told once', async () => {
    const results = [
      gate({ notes: ['win-1 runs Windows and is left out.'] }),
      failedGate(),
      failedGate({ gate: 'api-service', problems: [], paths: [], failedBefore: false }),
      gate({ gate: 'pod-network', status: 'skipped', summary: 'Skipped with --skip-gate' }),
    ];
    await expect(renderGates(results, 'text', PLAIN)).toMatchFileSnapshot('golden/gates.txt');
  });

  it.each(['text', 'markdown', 'html'] as const)('diagnose a failure in %s', (format) => {
    const output = renderGates([gate(), failedGate()], format, PLAIN);
    for (const part of ['1 gate failed: dns', 'timed out', 'i/o timeout', 'was there before', 'Move the pool']) {
      expect(output).toContain(part);
    }
  });

  it('do not guess when a fault began', () => {
    expect(renderGates([failedGate({ failedBefore: undefined })], 'text', PLAIN)).not.toContain('before the upgrade');
  });

  it('keep the table small, with the failing path in it', () => {
    const paths = Array.from({ length: 900 }, (_, index) => ({ from: `n${index}`, to: 'dns', ok: index !== 800 }));
    const output = renderGates([failedGate({ paths })], 'text', PLAIN);
    expect(output).toMatch(/n800 +dns +✖/);
    expect(output.split('\n').length).toBeLessThan(25);
  });

  it('give their results and a verdict as JSON', () => {
    const json = (results: ReturnType<typeof gate>[]) => JSON.parse(renderGates(results, 'json', PLAIN));
    expect(json([failedGate()])).toEqual({
      formatVersion: 1,
      verdict: 'failed',
      complete: true,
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
  const text = (fields: Parameters<typeof status>[0]) => renderStatus(status(fields), 'text', PLAIN);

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
    const output = text({ unfinished: '1.33.4', backups: [{ ...backup, state: 'rollback-unfinished' }] });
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

  it.each(['text', 'markdown', 'html'] as const)('says that all is quiet in %s', (format) => {
    expect(renderStatus(status(), format, PLAIN)).toContain('No upgrade is under way: 2 nodes on 1.33.4.');
  });

  it('is the same data in JSON', () => {
    expect(JSON.parse(renderStatus(status(), 'json', PLAIN))).toEqual(status());
  });
});
