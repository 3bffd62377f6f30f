import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { running } from '../../lab/layout.ts';
import { expectClusterAt, expectExit } from '../support/expectations.ts';
import { workload } from '../support/lab.ts';
import { FAULTS, TO, useFixLab } from './support.ts';

const { lab, fix, fixesListed } = useFixLab();

function withGates(...gates: object[]): string[] {
  writeFileSync(running('gates.yaml'), JSON.stringify({ gates }));
  return ['--config', running('gates.yaml')];
}

test("verify runs the user's own gates, and names a workload that is down", async () => {
  await lab.kubectl('create', 'deployment', 'broken', '--image', 'registry.k8s.io/no-such-image:1');
  const gates = withGates(
    { name: 'page', http: 'http://web.default/' },
    { name: 'port', tcp: 'web.default:80' },
    { name: 'missing page', http: 'http://web.default/none' },
    { name: 'closed port', tcp: 'web.default:81', timeout: '1s' },
    { name: 'script', run: 'exit 7' },
  );
  const { stdout } = expectExit(await lab.upgrade(['verify', ...gates, '--gate-timeout', '15s', '-o', 'json']), 4);
  const results = Object.fromEntries(JSON.parse(stdout).gates.map((result) => [result.gate, result]));
  expect(results.custom.problems.map((problem) => problem.split(':')[0])).toEqual([
    'missing page',
    'closed port',
    'script',
  ]);
  expect(results.workloads).toMatchObject({
    status: 'passed',
    warning: 'Not healthy: Deployment default/broken (0/1).',
  });
});

test('from all the faults at once to a finished upgrade, with no command but ours', async () => {
  await lab.apply(workload({ name: 'solo', replicas: 1 }));
  for (const { plant } of FAULTS) await plant(lab);
  const named = FAULTS.filter(({ mustBeNamed }) => mustBeNamed).map(({ check }) => check);
  expect(expectExit(await fix(), 3).output).toMatch(/Still blocking: .*pdb-blockers/);
  for (const check of named) expectExit(await fix(check), 0);
  expect((await lab.upgrade(['status'])).stdout).toContain('default/web');

  const gates = withGates({ name: 'page', http: 'http://web.default/' });
  const { stdout } = expectExit(await lab.upgrade(['apply', ...TO, ...gates, '--yes', '-o', 'json']), 0);
  await expectClusterAt(lab, '1.33.4');
  for (const { afterUpgrade } of FAULTS) await afterUpgrade?.(lab);
  expect(await fixesListed()).not.toContain('pdb-blockers');

  const events = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const { api, services } = events.find(({ type }) => type === 'downtime').downtime;
  console.log(JSON.stringify({ api, services }));
  const dark = services.map(({ service }) => service);
  expect(dark).toContain('default/solo');
  expect(dark).not.toContain('default/web');
});

test('the next upgrade keeps the edits too, and stops before a drain if a workload does not come back', async () => {
  const breakIt =
    'kubectl set image deployment/solo web=registry.k8s.io/no-such-image:1 && kubectl delete replicaset -l app=solo';
  writeFileSync(running('hook.yaml'), JSON.stringify({ hooks: { beforeNode: [{ run: breakIt }] } }));
  const next = ['--to', '1.34.3', '--node', 'cp', '--config', running('hook.yaml'), '--gate-timeout', '75s'];
  const { output } = expectExit(await lab.upgrade(['apply', ...next, '--yes']), 4);
  expect(output).toContain('The workloads gate failed, so cp was not drained');
  expect(output).toContain('Deployment default/solo has 0 of 1 pod Ready');
  await FAULTS.find(({ check }) => check === 'addon-drift')!.afterUpgrade!(lab);
});
