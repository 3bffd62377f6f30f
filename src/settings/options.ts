/** The rest of the table: which cluster and nodes, how to reach them, and how one command behaves. */
import { z } from 'zod';
import { PLANNING, row, type ValueType } from './row.ts';
import { filled, list, localPath, localPathOr, text, version, yesOrNo } from './types.ts';

const TARGETING = [...PLANNING, 'rehearse', 'snapshot'] as const;
const RUNNING = ['stage', 'apply', 'fix', 'rollback'] as const;
const FORMATS = ['text', 'json', 'markdown', 'html'] as const;
const offline = { heading: 'Offline', commands: PLANNING, main: ['plan', 'fix'] } as const;

export const CLUSTER = {
  to: row({
    flag: '--to <version>',
    key: 'to',
    type: version,
    otherwise: 'the unfinished upgrade, else the next minor',
    help: '1.33.4, or 1.33 for its newest patch',
    helpFor: { report: "the upgrade's target (default: the last one's)" },
    commands: [...TARGETING, 'report'],
    main: PLANNING,
  }),
  nodes: row({
    // An empty list would mean every node.
    flag: '--node <name>',
    key: 'nodes',
    type: { ...list, written: () => z.array(filled).min(1) },
    help: 'only these nodes, in this order, or "cp" or "workers"',
    helpFor: { rollback: 'only these workers, each drained first; etcd is not restored' },
    commands: [...TARGETING, 'verify', 'rollback'],
    main: PLANNING,
  }),
  selector: row({
    flag: '-l, --selector <labels>',
    key: 'selector',
    type: text,
    help: 'only nodes with these labels',
    commands: [...TARGETING, 'verify'],
    main: ['plan', 'stage', 'apply'],
  }),
  kubeconfig: row({
    flag: '--kubeconfig <file>',
    key: 'kubeconfig',
    type: localPath,
    help: 'as in kubectl',
    main: PLANNING,
  }),
  context: row({ flag: '--context <name>', key: 'context', type: text, help: 'as in kubectl', main: PLANNING }),
  /** A path here. Settings hold the objects that the file has. */
  cniManifest: row({
    flag: '--cni-manifest <file>',
    key: 'cniManifest',
    type: localPath,
    help: 'compare the running CNI with this manifest',
    heading: 'Checks',
    commands: PLANNING,
    saved: 'digest',
  }),
};

const nodeSsh = z.strictObject({
  host: filled.optional().describe('An address, or a name from the SSH config.'),
  port: z.int().min(1).max(65535).optional(),
  user: filled.optional(),
  key: filled.optional().describe('A private key file.'),
  proxyJump: filled.optional().describe('As ssh -J.'),
});
/** How to reach one node. It wins over the flags and the SSH config. */
export type NodeSsh = z.output<typeof nodeSsh>;

const perNode: ValueType<Record<string, NodeSsh>> = {
  stored: z.never(),
  written: ({ resolve }) =>
    z
      .record(
        filled,
        nodeSsh.transform((own) => (own.key ? { ...own, key: resolve(own.key) } : own)),
      )
      .nullable(),
};

export const SSH = {
  sshConfig: row({ flag: '--ssh-config <file>', key: 'ssh.config', type: localPathOr(/^none$/), help: 'as ssh -F' }),
  sshUser: row({ flag: '--ssh-user <name>', key: 'ssh.user', type: text, help: 'as ssh -l', main: PLANNING }),
  sshKey: row({ flag: '--ssh-key <file>', key: 'ssh.key', type: localPath, help: 'as ssh -i', main: PLANNING }),
  perNode: row({ key: 'ssh.nodes', type: perNode, help: 'SSH settings for single nodes' }),
};

/** These have no key in upgrade.yaml. */
export const COMMAND = {
  output: row({
    flag: '-o, --output <format>',
    type: { stored: z.enum(FORMATS) },
    choices: FORMATS,
    default: 'text',
    help: 'format of the result',
    main: PLANNING,
  }),
  config: row({
    flag: '--config <file>',
    type: text,
    otherwise: 'upgrade.yaml',
    help: 'settings and hooks',
    main: PLANNING,
  }),
  host: row({ flag: '--host <address>', type: text, help: 'a control plane to reach over SSH when the API is down' }),
  ssh: row({
    flag: '--no-ssh',
    type: yesOrNo,
    help: 'read only the API, and not the hosts',
    commands: ['plan', 'status', 'report', 'snapshot'],
    main: ['plan'],
  }),
  review: row({
    flag: '--review',
    type: yesOrNo,
    help: 'print only the pages for a reviewer, as Markdown or with -o html',
    commands: ['plan'],
    main: ['plan'],
  }),
  save: row({
    flag: '--save <file>',
    type: text,
    help: 'also write the plan to a file, for approval and for apply',
    commands: ['plan'],
    main: ['plan'],
  }),
  until: row({
    flag: '--until <time>',
    type: text,
    help: 'start nothing that would end later: 14:00, or 2027-01-09T14:00+01:00',
    commands: ['apply'],
    main: ['apply'],
  }),
  undo: row({
    flag: '--undo',
    type: yesOrNo,
    help: 'undo what fix has changed',
    conflicts: ['from', 'example'],
    commands: ['fix'],
    main: ['fix'],
  }),
  dryRun: row({
    flag: '--dry-run',
    type: yesOrNo,
    help: 'print the steps, and change nothing',
    commands: RUNNING,
    main: PLANNING,
  }),
  yes: row({ flag: '-y, --yes', type: yesOrNo, help: 'ask nothing', commands: RUNNING, main: ['apply', 'fix'] }),
  explain: row({
    flag: '--explain',
    type: yesOrNo,
    help: 'say why each step is needed',
    commands: ['plan', ...RUNNING],
    main: PLANNING,
  }),
  verbose: row({
    flag: '--verbose',
    type: yesOrNo,
    help: 'print every script in full, and all of the evidence',
    commands: ['plan', ...RUNNING],
    main: ['plan', 'fix'],
  }),
  step: row({ flag: '--step', type: yesOrNo, help: 'wait for Enter before each step', commands: RUNNING }),
  report: row({
    flag: '--report <file>',
    type: text,
    help: 'write the run as an HTML page, or as Markdown if the name ends in .md',
    commands: RUNNING,
    main: ['stage', 'apply'],
  }),
  externalEtcdRestored: row({
    flag: '--external-etcd-restored',
    type: yesOrNo,
    help: 'you have restored the external etcd yourself',
    commands: ['rollback'],
  }),
  from: row({
    ...offline,
    flag: '--from <path>',
    type: { ...list, parse: (path: string, earlier: string[] = []) => [...earlier, path] },
    help: 'a snapshot or kubectl dump, or - for standard input; repeatable',
  }),
  example: row({
    ...offline,
    flag: '--example <name>',
    type: text,
    help: 'a bundled cluster; "upgrade explain" lists them',
    conflicts: ['from'],
  }),
};
