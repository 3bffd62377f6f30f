import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { NOT_INSTALLED, runProgram } from '../system/local.ts';
import type { ExecPlugin, Login } from './kubeconfig.ts';

/** A device code is good for about this long, and a person may use all of it. */
const PLUGIN_SECONDS = 15 * 60;
/** The extension of a cluster that is meant for its plugin. */
const EXTENSION = 'client.authentication.k8s.io/exec';

const text = z.string().nullish();
const answer = z.object({
  status: z.object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text }),
});

interface PluginCredential {
  /** The credential, as the fields of a kubeconfig's user. */
  user: Login['user'];
  /** Without a stated expiry, it is good until the server refuses it. */
  expiresAt: number;
}

const base64 = (pem: string | null | undefined): string | undefined =>
  pem ? Buffer.from(pem).toString('base64') : undefined;

async function clusterInfo(cluster: Login['cluster']): Promise<object> {
  const file = cluster['certificate-authority'];
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'] || undefined,
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data':
      cluster['certificate-authority-data'] || (file ? await readFile(file, 'base64') : undefined),
    'proxy-url': cluster['proxy-url'] || undefined,
    'disable-compression': cluster['disable-compression'] || undefined,
    config: cluster.extensions?.find(({ name }) => name === EXTENSION)?.extension ?? null,
  };
}

function credentialIn(output: string, command: string): PluginCredential {
  let status: z.infer<typeof answer>['status'];
  try {
    ({ status } = answer.parse(JSON.parse(output)));
  } catch {
    // The parser's own message quotes the output, which may be a token.
    throw new Error(`its plugin ${command} printed something other than an ExecCredential`);
  }
  const { token, clientCertificateData: certificate, clientKeyData: key, expirationTimestamp } = status;
  if (!certificate !== !key || !(token || key)) {
    throw new Error(`its plugin ${command} gave neither a token nor a certificate with its key`);
  }
  return {
    user: { token, 'client-certificate-data': base64(certificate), 'client-key-data': base64(key) },
    expiresAt: Date.parse(expirationTimestamp ?? '') || Infinity,
  };
}

/** Runs a credential plugin as client-go does: it has our standard error, and our input if that is a terminal. */
export async function runPlugin(
  plugin: ExecPlugin,
  cluster: Login['cluster'],
  signal: AbortSignal,
): Promise<PluginCredential> {
  const { command, apiVersion, interactiveMode, installHint } = plugin;
  const interactive = interactiveMode !== 'Never' && process.stdin.isTTY === true;
  if (interactiveMode === 'Always' && !interactive) {
    throw new Error(`its plugin ${command} needs a terminal (interactiveMode: Always), and standard input is not one`);
  }
  const spec = { interactive, cluster: plugin.provideClusterInfo ? await clusterInfo(cluster) : undefined };
  const env = {
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
  };
  const { code, stdout, stderr } = await runProgram([command, ...(plugin.args ?? [])], {
    env,
    signal,
    timeoutSeconds: PLUGIN_SECONDS,
    // Plugins ask only on a real terminal. Without one, the text is also kept, for the error.
    terminal: { stdin: interactive, stderr: process.stderr.isTTY === true },
    onOutput: (said, stream) => stream === 'stderr' && process.stderr.write(said),
  });
  if (code === 0) return credentialIn(stdout, command);
  if (code === NOT_INSTALLED)
    throw new Error(`its plugin ${command} was not found${installHint ? `. ${installHint}` : ''}`);
  const lastLine = stderr.trim().split('\n').at(-1);
  throw new Error(`its plugin ${command} failed with exit code ${code}${lastLine ? ` (${lastLine})` : ''}`);
}
