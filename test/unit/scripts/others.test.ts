import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { script, SCRIPT_NAMES } from '../../../src/base/script.ts';
import { BACKUP, ScratchNode } from './node.ts';
import { call, prove, runCleanly } from './proof.ts';
import { ON_LINUX } from './scratch-root.ts';

const FILE = '/etc/default/kubelet';
const KEY = 'state/keys/gpg-pubkey-9a296436';
const EXPRESSION = 's/old/new/';
const SUM = createHash('sha256').update('new').digest('hex');
const CHANGE = { FOLDER: '/var/lib/fix', FILES: [FILE], RELOAD: 'systemctl daemon-reload' };
const edit = (node: ScratchNode) => ({
  ...CHANGE,
  CHANGE: script('fix/edit-file', { FILE: node.path(FILE), EXPRESSION }),
});

function backedUp(node: ScratchNode): void {
  runCleanly(
    node,
    node.upgradeSteps().find(({ id }) => id.endsWith('/backup'))!,
  );
}

interface Case {
  /** FILE holds "old" to begin with. */
  given?: (node: ScratchNode) => unknown;
  values?: object | ((node: ScratchNode) => object);
  /** A file afterwards, and what it holds. */
  leaves: [string, string | undefined];
  /** What the step before it does, which a rerun repeats. */
  after?: string;
}

/** The scripts that change a node and are no step of a plain upgrade or rollback. */
const CASES: Record<string, Case> = {
  'backup/accept-file': { after: `printf new >${FILE}.partial`, values: { FILE, SUM }, leaves: [FILE, 'new'] },
  'backup/expect-copy': {
    given: (node) => node.write(`${BACKUP}.partial/stale`, ''),
    values: { BACKUP },
    leaves: [`${BACKUP}.partial/stale`, undefined],
  },
  'backup/accept-copy': {
    given: (node) => [backedUp(node), node.run(`cp -a ${BACKUP} /var/copy; rm ${BACKUP}/etcd.db`)],
    after: `rm -rf ${BACKUP}.partial; cp -a /var/copy ${BACKUP}.partial`,
    values: { BACKUP, TAKEN_AT: '2026-01-15T12:00:00Z', MARKS: ['stopped'] },
    leaves: [`${BACKUP}/etcd.db`, '40 500'],
  },
  'workarounds/fill-flags-file': { values: { FILE, NODE: 'cp' }, leaves: [FILE, '--hostname-override=cp'] },
  'workarounds/move-checkpoint': {
    values: { FILE: '/var/lib/kubelet/state', MINOR: '1.33' },
    leaves: ['/etc/systemd/system/kubelet.service.d/90-move-state.conf', 'state.before-1.33'],
  },
  'rehearsal/record': {
    values: { FOLDER: '/var/lib/tried', RECORD: 'new' },
    leaves: ['/var/lib/tried/last-v1', 'new'],
  },

  'fix/change': { values: edit, leaves: [FILE, 'new'] },
  'fix/undo': {
    given: (node) => runCleanly(node, call('fix/change', edit(node))),
    values: CHANGE,
    leaves: [FILE, 'old'],
  },
  'fix/add-lines': { values: { FILE, TEXT: 'more' }, leaves: [FILE, 'old\nmore'] },
  'fix/edit-file': { values: { FILE, EXPRESSION }, leaves: [FILE, 'new'] },
  'fix/edit-manifest': {
    given: (node) => node.write('state/running/restarted', '300'),
    values: { FILE, EXPRESSION, PROCESS: 'restarted' },
    leaves: [FILE, 'new'],
  },
  'fix/allow-old-signatures': {
    values: { POLICY: '/etc/policy', DEFAULT: FILE, EXPRESSION },
    leaves: ['/etc/policy', 'new'],
  },
  'fix/fetch-key': { values: { URL: 'https://pkgs.k8s.io/Release.key', FILE }, leaves: [FILE, 'new key'] },
  'fix/export-rpm-key': { given: (node) => node.write(KEY, 'a key'), values: { FILE }, leaves: [FILE, 'a key'] },
  'fix/import-rpm-key': { given: (node) => node.write(KEY, 'a key'), values: { FILE }, leaves: [KEY, 'old'] },
  'fix/move-manifests': { values: { FILES: [FILE], TO: '/etc/strays' }, leaves: ['/etc/strays/kubelet', 'old'] },
  'fix/renew-certificates': { values: { FOLDER: '/etc/default' }, leaves: ['/etc/default/apiserver.crt', 'renewed'] },
  'fix/restart-components': {
    after: 'echo 300 >"$ROOT/state/running/kube-apiserver"',
    values: { PROCESSES: ['kube-apiserver'], HELPER: '', WITH_STANDBY: false, NODE: 'cp', POD_LOGS: '/var/log/pods' },
    leaves: ['state/running/kube-apiserver', '3001'],
  },
  'fix/restart-kubelet': { given: (node) => node.remove('proc/100/exe'), leaves: ['proc/100/exe', 'kubelet'] },
  'fix/use-rotating-certificate': { values: { FILE, ROTATING: FILE, EXPRESSION }, leaves: [FILE, 'new'] },
};

/** Every other script, and why it is not here. */
const EXEMPT = {
  'it changes nothing': [
    ...[
      'collect/.*',
      'by-hand/.*',
      'skip-if-done',
      'backup/(checksum|has-copies|list|taken)',
      'packages/(downloaded|fetched|installed)',
    ],
    ...['rollback/(component-logs|unknown-fields|done|members|versions)', 'upgrade/(images-pulled|kubelet-log)'],
    'host/(download|environment|job-follow|job-outcome|job-running|login-proxies|speed|supervise)',
  ],
  'it needs namespaces, and test/cluster/rehearsal has it': ['rehearsal/(?!record).*'],
  'it needs namespaces, and test/cluster/long/change-window has it': ['packages/fetch'],
  'maintenance.test.ts has it': ['maintenance/(?!try-containerd).*'],
  'clean.test.ts has it': ['clean/.*'],
  'care.test.ts has it': ['care/.*'],
  'keep-data.test.ts has it': ['rollback/(health|manifests|settings)'],
  'test/unit/run/restore.test.ts has it': ['rollback/sandboxes'],
  'rebuild.test.ts has it': ['backup/rebuild'],
  'it needs namespaces, and test/cluster/field/maintenance has it': ['maintenance/try-containerd'],
  'it needs a running control plane, and the lab has it in no-outage and restarts-ha': ['restart/.*'],
  'it is part of others': ['lib/.*'],
  'test/unit/host/scripts.test.ts has it': ['host/(upload-receive|upload-keep|job-start|job-runner)'],
};

describe.runIf(ON_LINUX)('with each external command failing in turn', () => {
  test.each(Object.entries(CASES))('%s', (name, { given, values = {}, leaves: [file, text], after = ':' }) => {
    const node = new ScratchNode('cp');
    node.write(FILE, 'old\n');
    given?.(node);
    runCleanly(node, { command: after });
    const subject = call(name, typeof values === 'function' ? values(node) : values);
    prove(node, subject, [after, subject.command]);
    expect(node.read(file)).toEqual(text && expect.stringContaining(text));
  });

  test('no script that changes a node is left out', () => {
    const plane = new ScratchNode('cp');
    backedUp(plane);
    const workers = ['dnf', 'binary'].flatMap((manager) => new ScratchNode('worker', manager).upgradeSteps());
    const steps = [...plane.upgradeSteps(), ...plane.copySteps(), ...plane.rollbackSteps(), ...workers];
    const proved = [...steps.map((step) => step.script!.name), ...Object.keys(CASES)];
    const exempt = new RegExp(`^(${Object.values(EXEMPT).flat().join('|')})$`);
    const missing = SCRIPT_NAMES.filter((name) => !proved.includes(name) && !exempt.test(name));
    expect(missing, 'add each to CASES, or to EXEMPT').toEqual([]);
  });
});
