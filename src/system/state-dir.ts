import { homedir } from 'node:os';
import { join } from 'node:path';

/** Where logs and journals are kept on this machine. */
export function stateDir(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'kubeadm-upgrade');
}
