import { unique } from '../../base/collections.ts';
import { UpgradeError } from '../../base/errors.ts';
import { script, type ScriptValues } from '../../base/script.ts';
import { compareVersions, minorOf } from '../../cluster/versions.ts';
import type { Host } from '../../host/host.ts';
import type { LookupFailure, PackageFacts } from '../../model/package-facts.ts';
import { withoutCredentials } from './address.ts';

const TIMEOUT_SECONDS = 120;
const EXPIRY_FIELD = 6;

/** Runs a file of playbooks/scripts/collect. */
export async function read(
  host: Host,
  name: string,
  values?: ScriptValues,
  timeoutSeconds = TIMEOUT_SECONDS,
): Promise<string> {
  const { code, stdout, stderr } = await host.run(script(`collect/${name}`, values), { timeoutSeconds });
  if (code !== 0) throw new UpgradeError(withoutCredentials(stderr.trim()) || `a command ended with code ${code}`);
  return stdout;
}

/** When the last key of a keyring, or rpm's without one, expires. Undefined if one never does, or the host has no gpg. */
export async function keyExpiry(host: Host, keyring?: string): Promise<string | undefined> {
  const output = await read(host, 'package-key', { KEYRING: keyring });
  const keys = output.split('\n').filter((line) => line.startsWith('pub:'));
  const expiries = keys.map((line) => Number(line.split(':')[EXPIRY_FIELD]) || Infinity);
  const last = Math.max(...expiries);
  return Number.isFinite(last) ? new Date(last * 1000).toISOString() : undefined;
}

/** A minor's releases, oldest first, or why they are unknown. */
export type Answer = string[] | LookupFailure;

/** Where a host gets Kubernetes from. */
export interface Source {
  facts: Partial<PackageFacts>;
  /** Absent when there is nothing to ask. */
  lookUp?(minor: string): Promise<Answer>;
}

interface Offer {
  name: string;
  version: string;
}

const SIGNS: [LookupFailure['kind'] | 'absent', RegExp][] = [
  ['expired-key', /EXPKEYSIG|KEYEXPIRED|Expired on/],
  ['old-signature', /Signature Packet v3 is not|Policy rejected packet type/],
  ['untrusted', /NO_PUBKEY|BADSIG|Missing key|GPG signature|sqv returned an error/i],
  ['unreachable', /from proxy|CONNECT tunnel/],
  // pkgs.k8s.io answers 403 for a minor that it does not have.
  ['absent', /\s404\s|File not found|Couldn't open file|pkgs\.k8s\.io.*\b403\b|\b403\b.*pkgs\.k8s\.io/i],
  ['unreachable', /^(E|W|Err(or)?):.*(fetch|download)|Curl error|Status code|\[Errno/i],
  ['unreachable', /^(E|Error): (?!No matching|No packages)|command not found|^Traceback/],
];

/** Judges a query by the packages that it listed and, where it listed none, by what the tool said. */
export function answerFor(minor: string, offers: Offer[], log: string): Answer {
  if (offers.length > 0) {
    const versionsOf = (name: string): string[] =>
      offers.filter((each) => each.name === name).map((each) => each.version);
    const whole = versionsOf('kubeadm').filter((version) => versionsOf('kubelet').includes(version));
    return unique(whole.filter((version) => minorOf(version) === minor)).sort(compareVersions);
  }
  for (const [kind, sign] of SIGNS) {
    const line = log.split('\n').find((each) => sign.test(each));
    if (line) return kind === 'absent' ? [] : { kind, detail: withoutCredentials(line.trim()) };
  }
  return [];
}
