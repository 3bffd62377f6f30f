import { describe, expect, test } from 'vitest';
import { ScratchNode } from './node.ts';
import { ON_LINUX } from './scratch-root.ts';

/** Runs the kubeadm step with a kubeadm that does `work` and fails. `log` is the last component that it started. */
function failAfter(work: string, log: string[] = []): string {
  const node = new ScratchNode('cp');
  const { command, ifItFails } = node.upgradeSteps({ fastRestart: false }).find(({ id }) => id.endsWith('/kubeadm'))!;
  const noted = log.length > 0 ? `printf '%s\\n' ${log.map((line) => `'${line}'`).join(' ')} >"$kept"` : ':';
  const { status, stdout } = node.run(`kubeadm() { ${work}; ${noted}; return 1; }\n${command}`);
  expect(status).toBe(1);
  return `${stdout}${ifItFails}`;
}

const putBack = (component: string) => `touch /etc/kubernetes/manifests/${component}.yaml`;

describe.runIf(ON_LINUX)('when kubeadm fails', () => {
  test('in its own checks, no cause is guessed and no rollback is offered', () => {
    const said = failAfter("echo '[ERROR CreateJob]: Job did not complete in 15s'");
    expect(said).toContain('kubeadm stopped before it changed any of them.');
    expect(said).not.toMatch(/rollback|restore|kubeadm-config|flag/);
  });

  test.each([
    ['Error: unknown flag: --gone', true],
    ['bind: address already in use', false],
  ])('at an API server that logs "%s", kubeadm-config is named: %s', (line, isNamed) => {
    const said = failAfter(putBack('kube-apiserver'), ['kube-apiserver', line]);
    expect(said).toContain(`The new kube-apiserver did not start. Its log ends:\n${line}`);
    expect([said.includes('kubeadm-config'), said.includes('upgrade rollback --host cp')]).toEqual([isNamed, true]);
  });

  test("at etcd, the advice is our backup and not kubeadm's restore", () => {
    expect(failAfter(putBack('etcd'), ['etcd', 'panic'])).toMatch(/Do not rely on kubeadm[^]*upgrade rollback --host/);
  });
});
