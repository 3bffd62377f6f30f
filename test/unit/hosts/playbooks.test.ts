import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { pullImages } from '../../../playbooks/images.ts';
import { stagedBinary } from '../../../playbooks/packages.ts';
import { makePlan } from '../../../src/plan/plan.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { addKubeletFlag, cluster, configure, nodeIn } from './recorded.ts';

const bash = (script: string) => execFileSync('bash', ['-euo', 'pipefail', '-c', script], { encoding: 'utf8' });

const commandOf = (state: Snapshot, id: string) =>
  makePlan(state, { to: '1.33.4', settings: DEFAULT_SETTINGS }).steps.find((step) => step.id === `1.33.4/${id}`)!
    .command;
const pullValues = (state: Snapshot, name: string) =>
  pullImages(state, nodeIn(state, name), '1.33.4', DEFAULT_SETTINGS).script.values;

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

test("a private site's images are named by a configuration, and looked for with its runtime's tool", () => {
  expect(pullValues(privateSite(), 'worker')).toMatchObject({
    CONFIG: expect.stringMatching(/imageRepository: example.test\/k8s[^]*imageTag: v1.11.3[^]*disabled: true/),
    TOOL: ['crictl', '-r', 'unix:///run/crio/crio.sock'],
    WANTED: expect.not.stringContaining('kube-proxy'),
  });
});

test('a worker pulls through kubeadm only where its runtime has settings that ctr would miss', () => {
  const state = cluster();
  expect(pullValues(state, 'worker').PULLS_ALL).toBe(false);
  state.hosts.worker!.imageTool = 'none';
  expect(pullValues(state, 'worker').PULLS_ALL).toBe(true);
});

test("the kubelet gets the node's flags as they are, with hidden values empty", () => {
  const state = addKubeletFlag(
    addKubeletFlag(cluster(), 'worker', "--node-labels=a=$(b) 'c'"),
    'worker',
    '--manifest-url-header=REDACTED',
  );
  const command = commandOf(state, 'worker/rehearse-kubelet');
  const words = bash(`show() { printf '%s\\n' "$@"; }\n${command.replace(stagedBinary('1.33.4', 'kubelet'), 'show')}`)
    .trim()
    .split('\n');
  expect(words.slice(-3)).toEqual(["--node-labels=a=$(b) 'c'", '--manifest-url-header=', '--version']);
});

test('the kubelet gets 0 for a hidden value, since it refuses an empty number', () => {
  const state = addKubeletFlag(cluster(), 'worker', '--eviction-max-pod-grace-period=REDACTED-0123456789ab');
  expect(commandOf(state, 'worker/rehearse-kubelet')).toContain('--eviction-max-pod-grace-period=0');
});

test('the diff reaches the log without secrets', () => {
  const state = cluster();
  const command = commandOf(state, 'cp/rehearse-manifests');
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
