import { EventEmitter } from 'node:events';
import { groupBy } from '../../../src/base/collections.ts';
import type { RunEvent, RunEventBody } from '../../../src/model/events.ts';
import type { Finding } from '../../../src/model/finding.ts';
import type { GateResult } from '../../../src/model/gate.ts';
import type { Plan } from '../../../src/model/plan.ts';
import type { Status } from '../../../src/model/status.ts';
import type { Stage, Step } from '../../../src/model/stage.ts';
import { render, type Format } from '../../../src/report/formats/index.ts';
import { planForTerminal } from '../../../src/report/plan.ts';
import { runReport } from '../../../src/report/run.ts';

export const PLAIN = { width: 80, colour: false };

export const CLUSTER = { context: 'admin@shop', server: 'https://192.0.2.10:6443', time: '2025-09-01T09:29:00.000Z' };

export const inTerminal = (planned: Plan, view: Partial<Parameters<typeof planForTerminal>[1]> = {}, style = PLAIN) =>
  render(planForTerminal(planned, { use: 'plan', ...view }), 'text', style);

export const asDocument = (format: Exclude<Format, 'text' | 'json'>, planned: Plan, events: RunEvent[] = []) =>
  render(runReport(planned, format, events), format, PLAIN);

export const finding = (fields: Partial<Finding> = {}): Finding => ({
  check: 'cidr-overlap',
  severity: 'blocker',
  message: 'The pod network contains the addresses of 2 nodes',
  nodes: ['cp', 'worker-1'],
  objects: ['IPPool/default-ipv4-ippool'],
  evidence: ['IPPool default-ipv4-ippool\t192.168.0.0/16', 'node cp\t192.168.72.130 (ens33)'],
  impact: 'Pods that a drain moves off cp may no longer reach the API server.',
  fix: 'Move the pool to a free range, or go on at your own risk:\n  upgrade apply --ignore cidr-overlap',
  ...fields,
});

export const step = (fields: Partial<Step> = {}): Step => ({
  id: 'cp/kubeadm',
  node: 'cp',
  title: 'Upgrade the control plane on cp',
  command: 'kubeadm upgrade apply v1.33.4 --yes',
  guide: [fields.command ?? 'kubeadm upgrade apply v1.33.4'],
  why: 'The API server must be the newest part of the cluster.',
  phase: 'control-plane',
  hop: '1.33.4',
  action: { type: 'shell', timeoutSeconds: 600, doneWhen: 'test -e /done' },
  ...fields,
});

export function workerSteps(node: string): Step[] {
  const on = (name: string, fields: Partial<Step>) => step({ id: `${node}/${name}`, node, phase: 'node', ...fields });
  return [
    on('gates', {
      title: `Gates, before draining ${node}`,
      command: 'kubectl get --raw /readyz',
      action: { type: 'gates', gates: ['cni', 'dns'] },
    }),
    on('drain', {
      title: `Drain ${node}`,
      command: `kubectl drain ${node} --ignore-daemonsets`,
      action: { type: 'drain', version: '1.33.4' },
      moves: [`shop/web-of-${node}`],
    }),
    on('kubelet', { title: `Restart the kubelet on ${node}`, command: 'systemctl restart kubelet' }),
  ];
}

export function plan(fields: Partial<Plan> = {}, workerCount = 1): Plan {
  const workers = Array.from({ length: workerCount }, (_, index) => `worker-${index + 1}`);
  const steps = fields.steps ?? [step(), ...workers.flatMap(workerSteps)];
  const stages = [...groupBy(steps, ({ hop, phase }) => `${hop} ${phase}`).values()].map((some): Stage => {
    const { hop, phase } = some[0]!;
    const title = phase === 'node' ? 'Upgrade each worker' : 'Upgrade the control plane';
    return { name: phase, title, kind: 'kubelets', hop, pace: 'serial', steps: some };
  });
  return {
    formatVersion: 1,
    cluster: CLUSTER,
    from: '1.32.3',
    to: '1.33.4',
    verdict: fields.findings?.some(({ severity }) => severity === 'blocker') ? 'blocked' : 'ready',
    complete: !fields.skipped?.length && !fields.partial?.length,
    findings: [],
    passed: ['version-skew', 'pdb-blockers'],
    skipped: [],
    partial: [],
    hops: ['1.33.4'],
    nodes: [
      { name: 'cp', role: 'control-plane', version: '1.32.3', changes: true },
      ...workers.map((name) => ({ name, role: 'worker' as const, version: '1.32.3', changes: true })),
    ],
    ranges: [],
    assumptions: [],
    notes: [],
    estimate: { seconds: 470, apiDowntimeSeconds: 64 },
    stages,
    steps,
    ...fields,
  };
}

export const gate = (fields: Partial<GateResult> = {}): GateResult => ({
  gate: 'cni',
  status: 'passed',
  summary: 'calico-node is Ready on 2 nodes',
  problems: [],
  paths: [],
  notes: [],
  ...fields,
});

export const failedGate = (fields: Partial<GateResult> = {}): GateResult =>
  gate({
    gate: 'dns',
    status: 'failed',
    summary: 'DNS fails from worker-1',
    problems: ['CoreDNS has 1 of 2 pods Ready'],
    paths: [
      { from: 'cp', to: 'DNS Service 10.96.0.10', ok: true },
      { from: 'worker-1', to: 'DNS Service 10.96.0.10', ok: false, detail: 'timed out' },
    ],
    diagnosis: {
      cause: 'overlap',
      summary: 'The pod network contains the address of the API server.',
      quotes: [{ source: 'log of kube-system/coredns-1', text: 'dial tcp 10.96.0.1:443: i/o timeout' }],
      advice: 'Move the pool to a free range.',
    },
    failedBefore: true,
    ...fields,
  });

export const status = (fields: Partial<Status> = {}): Status => ({
  formatVersion: 1,
  nodes: [
    { name: 'cp', role: 'control-plane', ready: true, kubelet: '1.33.4', apiServer: '1.33.4', etcd: '3.5.21' },
    { name: 'worker-1', role: 'worker', ready: true, kubelet: '1.33.4', kubeProxy: '1.33.4' },
  ],
  problems: [],
  openChanges: [],
  backups: [],
  notes: [],
  ...fields,
});

/** An event this many seconds into a run. */
export const at = (seconds: number, body: RunEventBody): RunEvent => ({
  ...body,
  time: new Date(Date.UTC(2025, 8, 1, 9, 30, seconds)).toISOString(),
});

export const stoppedRun = (): RunEvent[] => [
  at(0, { type: 'plan', plan: plan() }),
  at(0, { type: 'step-started', step: 'cp/kubeadm', node: 'cp', title: 'Upgrade the control plane on cp' }),
  at(5, { type: 'step-output', step: 'cp/kubeadm', text: '[upgrade] Running preflight\n[upgrade] Backing up\n' }),
  at(75, { type: 'step-finished', step: 'cp/kubeadm', result: 'done', seconds: 75 }),
  at(75, { type: 'notice', level: 'warning', message: 'Your copy of admin.conf expires in 20 days.' }),
  at(75, { type: 'step-started', step: 'worker-1/gates', node: 'worker-1', title: 'Gates, before draining worker-1' }),
  at(76, { type: 'step-waiting', step: 'worker-1/gates', reason: 'CoreDNS is not rolled out' }),
  at(100, { type: 'gates', step: 'worker-1/gates', results: [gate(), failedGate()] }),
  at(100, { type: 'step-finished', step: 'worker-1/gates', result: 'failed', seconds: 25, error: 'dns failed' }),
  at(100, { type: 'finished', outcome: 'gate-failed', message: 'A gate stopped the run.', resume: 'upgrade apply' }),
];

/** A stand-in for a terminal or a pipe, which keeps what is written to it. */
export function recorder(fields: { isTTY?: boolean; columns?: number; rows?: number } = {}) {
  const writes: string[] = [];
  const stream = Object.assign(new EventEmitter(), fields, { write: (text: string) => writes.push(text) > 0 });
  return { stream: stream as unknown as NodeJS.WriteStream, writes, text: () => writes.join('') };
}
