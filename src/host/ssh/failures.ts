import { existsSync } from 'node:fs';
import { listOf } from '../../base/words.ts';
import { SSH_PASSWORD_VARIABLE } from '../../system/environment.ts';
import { runProgram } from '../../system/local.ts';
import { HostError } from '../host.ts';
import { oneLine } from '../root-failures.ts';
import type { Authenticator } from './authenticator.ts';
import { embeddedPublicKey, readKeyFiles } from './keyring.ts';
import { describe, isOn, option, type Target } from './target.ts';

const NETWORK_FAULTS: Record<string, string> = {
  ECONNREFUSED: 'it refused the connection. Check that sshd runs there, and on that port',
  ENOTFOUND: 'the name does not resolve. Give it a HostName in the SSH config',
  EAI_AGAIN: 'the name does not resolve. Give it a HostName in the SSH config',
  EHOSTUNREACH: 'there is no route to it. Check that it is up, or set a ProxyJump in the SSH config',
  ENETUNREACH: 'there is no route to it. Check the network, or set a ProxyJump in the SSH config',
};

export const unreachable = (target: Target, why: string, cause?: unknown): HostError =>
  new HostError('connect', target.hostname, `Cannot reach ${describe(target)} over SSH: ${why}.`, { cause });

export function connectionFailure(target: Target, error: NodeJS.ErrnoException): HostError {
  const lacking = /no matching (.*)/.exec(error.message)?.[1];
  if (!lacking) return unreachable(target, NETWORK_FAULTS[error.code ?? ''] ?? oneLine(error.message), error);
  const message =
    `${describe(target)}, the SSH config and the SSH library (ssh2) have no ${lacking.replace(/C->S |S->C /, '')} in common. ` +
    'Allow one that ssh2 has, such as curve25519-sha256, aes256-gcm@openssh.com and ssh-ed25519.';
  return new HostError('unsupported', target.hostname, message, { cause: error });
}

/** Ways to log in that the user has set up for ssh, and that ssh2 lacks. */
async function unusableLogins(target: Target, offered: string[]): Promise<string[]> {
  const agent =
    target.agent && (await runProgram(['ssh-add', '-L'], { env: { SSH_AUTH_SOCK: target.agent }, timeoutSeconds: 5 }));
  const inAgent = agent ? agent.stdout : '';
  const certificate =
    option(target, 'certificatefile') ?? target.identityFiles.map((file) => `${file}-cert.pub`).find(existsSync);
  const unreadable = (await readKeyFiles(target)).filter(({ state }) => state === 'unreadable');
  return [
    certificate && `the certificate ${certificate}`,
    /^\S+-cert-v01@/m.test(inAgent) && 'the certificate in your agent',
    /^sk-/m.test(inAgent) && 'the security key (FIDO) in your agent',
    ...unreadable.map(({ path, text }) =>
      embeddedPublicKey(text)?.includes('sk-', 4)
        ? `the security key (FIDO) ${path}`
        : `the format of ${path} (ssh-add can load it)`,
    ),
    option(target, 'pkcs11provider') && 'PKCS11Provider (ssh-add -s can load it)',
    isOn(target, 'gssapiauthentication') && offered.includes('gssapi-with-mic') && 'GSSAPI (Kerberos)',
    isOn(target, 'hostbasedauthentication') && offered.includes('hostbased') && 'host-based authentication',
  ].filter((login) => typeof login === 'string');
}

function advice({ lockedKeys: [locked], passwordRefused, offered }: Authenticator, serverSaid: string): string {
  if (locked) return `the key ${locked} needs its passphrase. Load it with ssh-add, or type it in a terminal`;
  if (passwordRefused) return `the password was refused. Check what you typed, or ${SSH_PASSWORD_VARIABLE}`;
  if (/too many/i.test(serverSaid)) return 'too many keys were tried. Name the right one with --ssh-key';
  const takesPassword = offered.includes('password') || offered.includes('keyboard-interactive');
  const password = takesPassword ? `; for a password, set ${SSH_PASSWORD_VARIABLE} or run in a terminal` : '';
  return `no key was accepted. Check the user and the key (--ssh-user, --ssh-key, or the SSH config)${password}`;
}

export async function loginFailure(target: Target, authenticator: Authenticator, serverSaid = ''): Promise<HostError> {
  const refused = `Cannot log in to ${describe(target)} as ${target.user}: ${advice(authenticator, serverSaid)}.`;
  const unusable = await unusableLogins(target, authenticator.offered);
  if (unusable.length === 0) return new HostError('auth', target.hostname, refused);
  return new HostError(
    'unsupported',
    target.hostname,
    `${refused} The SSH library (ssh2) cannot use ${listOf(unusable)}.`,
  );
}
