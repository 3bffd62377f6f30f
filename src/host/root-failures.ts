import { stripVTControlCharacters } from 'node:util';
import { SUDO_PASSWORD_VARIABLE } from '../system/environment.ts';
import { HostError, type Transport } from './host.ts';

/** Text from another machine, cleaned for one line of a terminal. */
export const oneLine = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/[\p{Cc}\s]+/gu, ' ')
    .trim();

/** The end of some output, where the error usually is. */
export const lastWords = (text: string): string => oneLine(text.trim().split('\n').slice(-2).join(' ')).slice(0, 300);

export const dropped = (node: string, address: string): HostError =>
  new HostError(
    'dropped',
    address,
    `The connection to ${node} (${address}) was lost. Check the network and run again.`,
  );

export function noPassword(node: string, { user, address }: Transport, refused: boolean): HostError {
  const message = refused
    ? `sudo on ${node} refused the password of ${user}. Check what you typed, or ${SUDO_PASSWORD_VARIABLE}.`
    : `sudo on ${node} needs a password for ${user}. Set ${SUDO_PASSWORD_VARIABLE}, or run in a terminal to be asked.`;
  return new HostError('sudo', address, message);
}

/** Why a login ended before it had become root. */
export function noRootShell(node: string, { user, address }: Transport, said: string): HostError {
  const sudoError = (message: string): HostError => new HostError('sudo', address, message);
  if (/must have a tty/.test(said)) {
    return sudoError(`sudo on ${node} requires a terminal. Add "Defaults:${user} !requiretty" to its sudoers.`);
  }
  if (/sudo: (command )?not found/.test(said)) {
    return sudoError(`${node} has no sudo. Install it, or log in as root with --ssh-user root.`);
  }
  if (/not in the sudoers|not allowed to|may not run sudo|afraid I can't/.test(said)) {
    return sudoError(`${user} may not run bash through sudo on ${node}. Grant that, or choose another --ssh-user.`);
  }
  const cause = said ? `It said: ${said}` : 'Check that the account has a shell and may use sudo.';
  return sudoError(`The login of ${user} on ${node} ended before it gave a root shell. ${cause}`);
}
