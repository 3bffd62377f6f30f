import { expect, test } from 'vitest';
import { expectClusterAt, expectExit, expectNoTraces } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';

const lab = useLab({ planes: 1, workers: 0 });

test('an API server that will not start is quoted, and the way out that is offered works', async () => {
  const config = await lab.get('-n', 'kube-system', 'configmap', 'kubeadm-config');
  const flag = "apiServer:\n  extraArgs: [{name: oidc-issuer-url, value: 'https://issuer.test'}]";
  const data = { ClusterConfiguration: config.data.ClusterConfiguration.replace(/^apiServer:.*(\n .*)*/m, flag) };
  await lab.kubectl('-n', 'kube-system', 'patch', 'configmap', 'kubeadm-config', '-p', JSON.stringify({ data }));

  // Preflight and the rehearsal would each stop this sooner.
  const { findings } = JSON.parse((await lab.upgrade(['plan', '-o', 'json'])).stdout);
  const ignored = findings.flatMap(({ check }: { check: string }) => ['--ignore', check]);
  const run = expectExit(await lab.upgrade(['apply', '--to', '1.33', '--yes', '--no-rehearsal', ...ignored]), 1);
  const said = run.output.replace(/\s+/g, ' ');
  console.log(run.output);
  expect(said).toMatch(/kube-apiserver did not start.*oidc-client-id.*is not drained/);

  const wayOut = /upgrade (rollback --host \S+)/.exec(said)![1]!;
  expectExit(await lab.upgrade([...wayOut.split(' '), '--yes']), 0);
  await expectClusterAt(lab, '1.32.3');
  await expectNoTraces(lab);
});
