import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { pullImages } from '../../../playbooks/images.ts';
import { stagedBinary } from '../../../playbooks/packages/index.ts';
import { rehearsals } from '../../../playbooks/rehearse.ts';
import { DEFAULT_SETTINGS } from '../../../src/model/settings.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { addKubeletFlag, cluster, configure, nodeIn } from './recorded.ts';

const bash = (script: string) => execFileSync('bash', ['-euo', 'pipefail', '-c', script], { encoding: 'utf8' });

function scripts(state: Snapshot, version: string): string {
  const sections = state.resources.nodes!.flatMap((node) => {
    const pull = { id: 'images', ...pullImages(state, node, version, DEFAULT_SETTINGS) };
    return [...rehearsals(state, node, version, DEFAULT_SETTINGS), pull].map(({ id, command, doneWhen }) =>
      [`### ${node.metadata.name}: ${id}`, command, ...(doneWhen ? ['# done when', doneWhen] : [])].join('\n'),
    );
  });
  return `${sections.join('\n\n')}\n`;
}

function privateSite() {
  const state = configure(cluster(), {
    imageRepository: 'example.test/k8s',
    dns: { imageTag: 'v1.11.3' },
    proxy: { disabled: true },
  });
  for (const host of Object.values(state.hosts))
    Object.assign(host, { imageTool: 'crictl', criSocket: 'unix:///var/run/crio/crio.sock' });
  return state;
}

test.each([
  ['lab', cluster(), '1.34.3'],
  ['private-site', privateSite(), '1.33.4'],
  ['offline', { ...cluster(), hosts: undefined }, '1.33'],
])('the scripts for %s', async (name, state, version) => {
  const text = scripts(state, version);
  execFileSync('bash', ['-n'], { input: text });
  await expect(text).toMatchFileSnapshot(`golden/${name}.sh`);
});

test('a worker whose runtime has settings that ctr would miss pulls through kubeadm', () => {
  const state = cluster();
  state.hosts.worker!.imageTool = 'none';
  expect(pullImages(state, nodeIn(state, 'worker'), '1.33.4', DEFAULT_SETTINGS).command).toMatch(
    /^\S+ config images pull /,
  );
});

test("the kubelet gets the node's flags as they are, less the masked ones", () => {
  const state = addKubeletFlag(
    addKubeletFlag(cluster(), 'worker', "--node-labels=a=$(b) 'c'"),
    'worker',
    '--manifest-url-header=REDACTED',
  );
  const { command } = rehearsals(state, nodeIn(state, 'worker'), '1.33.4', DEFAULT_SETTINGS)[0]!;
  const words = bash(command.replace(stagedBinary('1.33.4', 'kubelet'), "printf '%s\\n'"))
    .trim()
    .split('\n');
  expect(words.slice(-2)).toEqual(["--node-labels=a=$(b) 'c'", '--version']);
});

test('the diff reaches the log without secrets', () => {
  const state = cluster();
  const { command } = rehearsals(state, nodeIn(state, 'cp'), '1.33.4', DEFAULT_SETTINGS)[1]!;
  const kept = ['--- /etc/kubernetes/manifests/etcd.yaml', '-      path: /var/log/audit', '+    image: a:v1.33.4'];
  const secret = [
    '-    - --oidc-client-secret=hunter2',
    '-    - --db-passwd=hunter2',
    '-    - --url=https://me:hunter2@example.test',
    '-      value: hunter2',
    '-      value: |',
    '-        hunter2',
    '-    env: [{name: A, value: hunter2}]',
  ];
  const diff = [...secret, ...kept].join('\n');
  const output = bash(`diff() { echo '${diff}'; }\n${command.replace(stagedBinary('1.33.4', 'kubeadm'), 'diff')}`);
  expect(output).not.toContain('hunter2');
  expect(output.split('\n')).toEqual(expect.arrayContaining([...kept, '-    - --oidc-client-secret']));
});
