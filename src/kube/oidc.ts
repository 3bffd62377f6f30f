import { delimiter } from 'node:path';
import { NOT_INSTALLED, runProgram } from '../system/local.ts';
import { loadLogin, type Login } from './kubeconfig.ts';

/** As client-go allows for a clock that is a little off. */
const EARLY_MS = 10_000;

function validToken({ user }: Login): string | undefined {
  const token = user['auth-provider']?.config?.['id-token'];
  try {
    const { exp } = JSON.parse(Buffer.from(token?.split('.')[1] ?? '', 'base64url').toString()) as { exp: number };
    return exp * 1000 > Date.now() + EARLY_MS ? token : undefined;
  } catch {
    return undefined;
  }
}

/**
 * The ID token of a kubeconfig's `auth-provider: oidc`. kubectl renews it, since a refresh token may be good for one use
 * only: the next one must be saved in the kubeconfig, or the user is locked out.
 */
export async function oidcToken(login: Login, signal: AbortSignal): Promise<string> {
  const { context, files } = login;
  const env = { KUBECONFIG: files.join(delimiter) };
  const saved = async (): Promise<string | undefined> => validToken(await loadLogin({ context }, env));
  const token = await saved();
  if (token) return token;
  // The token is renewed before the request is sent, so an API server that is down does no harm.
  const ask = ['kubectl', `--context=${context}`, '--request-timeout=10s', 'get', '--raw=/version'];
  const { code, stderr } = await runProgram(ask, { env, signal, timeoutSeconds: 60 });
  const renewed = await saved();
  if (renewed) return renewed;
  const why = code === NOT_INSTALLED ? 'is not installed' : `could not: ${stderr.trim().split('\n').at(-1)}`;
  throw new Error(`its OIDC token has expired, and kubectl, which would renew it, ${why}`);
}
