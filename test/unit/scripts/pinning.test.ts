import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { script } from '../../../src/base/script.ts';
import { ON_LINUX, ScratchRoot } from './scratch-root.ts';
import { manifestOf } from './static-pods.ts';

const MANIFEST = `metadata:
  labels:
    component: etcd
  name: etcd
spec:
  containers:
  - name: etcd
    startupProbe:
      failureThreshold: 24
      initialDelaySeconds: 10
      periodSeconds: 10
`;

/** etcd's manifest after each command, on a node with these two kubelets. */
function after(running: string, installed: string, ...commands: string[]): string[] {
  const root = new ScratchRoot();
  root.write(manifestOf('etcd'), MANIFEST);
  root.write('proc/7/exe', `#!/bin/bash\necho Kubernetes v${running}\n`);
  const node = `systemctl() { echo 7; }; kubelet() { echo Kubernetes v${installed}; }`;
  return commands.map((command) => {
    root.run(`${node}\n${script('restart/static-pods')}\nkubelet_minor=$(oldest_kubelet_minor)\n${command}`);
    return root.read(manifestOf('etcd'));
  });
}

describe.runIf(ON_LINUX)('a pinned static pod', () => {
  const CHANGES = ['pin_pod etcd abc 0', 'pin_pod etcd abc 1', 'unpin etcd'];

  test('is probed every second, and then is as kubeadm wrote it', () => {
    const [, pinned, unpinned] = after('1.31.0', '1.32.3', ...CHANGES);
    expect(parse(pinned!)).toMatchObject({
      metadata: { uid: 'abc' },
      spec: { containers: [{ startupProbe: { failureThreshold: 240, initialDelaySeconds: 1, periodSeconds: 1 } }] },
    });
    expect(unpinned).toBe(MANIFEST);
  });

  test.each([
    ['1.29.9', '1.29.9'],
    ['1.30.14', '1.31.0'],
    ['1.31.0', '1.30.14'],
  ])('keeps its container as it is with the kubelets %s and %s, which would restart it', (running, installed) => {
    const [first, second, unpinned] = after(running, installed, ...CHANGES);
    expect([first, second].map((text) => parse(text!).spec)).toEqual([parse(MANIFEST).spec, parse(MANIFEST).spec]);
    expect(parse(first!).metadata.labels).not.toEqual(parse(second!).metadata.labels);
    expect(unpinned).toBe(MANIFEST);
  });
});
