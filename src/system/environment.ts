export const SSH_PASSWORD_VARIABLE = 'UPGRADE_SSH_PASSWORD';
export const SUDO_PASSWORD_VARIABLE = 'UPGRADE_SUDO_PASSWORD';

/** Our environment as a child process may see it: without the passwords. */
export function childEnvironment(extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const variables = Object.entries({ ...process.env, ...extra });
  return Object.fromEntries(
    variables.filter(([name]) => name !== SSH_PASSWORD_VARIABLE && name !== SUDO_PASSWORD_VARIABLE),
  );
}
