import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Packages } from '../../../playbooks/packages.ts';
import { commandOf, type NodeScript } from '../../../playbooks/step.ts';
import { packages } from '../../../preflight/packages/packages.ts';
import { collectPackageFacts } from '../../../src/collect/packages/index.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { sh } from '../../../src/base/shell.ts';
import { GNUPG_HOME } from '../../lab/build/keys.ts';
import { $ } from '../../lab/shell.ts';
import { runCheck, snapshot } from '../../support/index.ts';
import type { Sandbox } from './sandbox.ts';

const asText = ({ script, doneWhen }: NodeScript) => ({
  command: commandOf(script),
  doneWhen: doneWhen && commandOf(doneWhen),
});
type Script = ReturnType<typeof asText>;

/** Reads a sandbox as `plan` would, and gives the findings and the scripts that follow from it. */
export async function survey(node: Sandbox, to = '1.33.4', binaries?: string) {
  const settings = { ...DEFAULT_SETTINGS, binaries };
  const facts = await collectPackageFacts(node.host, ['1.33', '1.34', '1.35'], settings);
  const hosts = { worker: { address: 'worker', packages: facts } };
  const { drafts } = runCheck(packages, snapshot({ hosts, takenAt: new Date().toISOString() }), { to, settings });
  const findings = drafts.map(({ severity, message }) => `${severity}: ${message}`);
  const scripts = new Packages(facts, to, settings);
  const install = (...args: Parameters<Packages['install']>) => asText(scripts.install(...args));
  return { facts, drafts, findings, stage: asText(scripts.download()), install };
}

/** Runs a script, and sees that its `doneWhen` fails before and holds after. */
export async function perform(node: Sandbox, { command, doneWhen = '' }: Script): Promise<string> {
  expect((await node.step(doneWhen)).code).not.toBe(0);
  const output = await node.must(command);
  await node.must(doneWhen);
  return output;
}

/** Runs a script while another program holds a lock, which that lets go only once the script has met it. */
export function whileLocked(lock: string, script: Script): Script {
  const hold = `import fcntl, sys, time
lock = open(sys.argv[1], 'w'); fcntl.lockf(lock, fcntl.LOCK_EX); print(flush=True)
while ' lock' not in open('/tmp/log').read(): time.sleep(0.1)`;
  const command = sh`touch /tmp/log; read < <(python3 -c ${hold} ${lock} 2>&1)
bash -euo pipefail -c ${script.command} | tee /tmp/log`;
  return { ...script, command };
}

/** Of kubeadm, the kubelet and kubectl. */
export async function versions(node: Sandbox): Promise<string> {
  const output = await node.must('kubeadm version -o short; kubelet --version; kubectl version --client | sed -n 1p');
  return output.match(/1\.\d+\.\d+/g)!.join(' ');
}

/** The name, size and time of every file that a package tool could touch. */
export const fileListing = (node: Sandbox): Promise<string> =>
  node.must(`find /etc /var /root /tmp -type f ! -name '*.sqlite-*' ! -path '*/nginx/*' -printf '%p %s %T@\\n' | sort`);

/** The lab's signing key, armored, as it would be with another lifetime. */
export async function keyLasting(seconds: number): Promise<string> {
  const home = await mkdtemp(join(tmpdir(), 'lab-key-'));
  const gpg = ['gpg', '--batch', '--homedir', home];
  try {
    await cp(GNUPG_HOME, home, { recursive: true, filter: (path) => !path.includes('/S.') });
    const listing = await $`${gpg} --with-colons --list-keys`.text();
    const created = Number(/^pub(?::[^:]*){4}:(\d+)/m.exec(listing)![1]);
    const fingerprint = /^fpr:+(\w+)/m.exec(listing)![1];
    const then = seconds > 0 ? [] : ['--faked-system-time', `${created + 1}!`];
    await $`${gpg} ${then} --quick-set-expire ${fingerprint} seconds=${Math.max(seconds, 1)}`;
    return await $`${gpg} --export --armor`.text();
  } finally {
    await $`gpgconf --homedir ${home} --kill gpg-agent`;
    await rm(home, { recursive: true, force: true });
  }
}
