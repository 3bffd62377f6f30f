import type { IncomingMessage } from 'node:http';
import type { KubeConfig } from '@kubernetes/client-node';
import WebSocket from 'ws';
import type { Signed } from './credentials.ts';
import { refusal, type Status } from './failures.ts';
import { textOf } from './http.ts';
import { ApiError, type ExecResult, type ExecTarget } from './kube.ts';

const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3 };

interface ExecCall {
  server: string;
  signed: Signed;
  target: ExecTarget;
  command: string[];
  /** For the command's standard input, which stays open. Unlike the command, no audit log records it. */
  input?: string;
  signal: AbortSignal;
}

/** Runs a command in a pod. A command that ran and failed is a result; one that could not run is an ApiError. */
export async function execInPod({ server, signed, target, command, input, signal }: ExecCall): Promise<ExecResult> {
  const { WebSocketHandler } = await import('@kubernetes/client-node/dist/web-socket-handler.js');
  signal.throwIfAborted();
  // All that the handler asks of a kubeconfig, answered from the credentials that we hold already.
  const config = {
    getCurrentCluster: () => ({ server }),
    applyToHTTPSOptions: async (options: object) => void Object.assign(options, signed),
  } as unknown as KubeConfig;

  return new Promise((resolve, reject) => {
    const received = new Map<number, Buffer[]>(Object.values(CHANNEL).map((channel) => [channel, []]));
    const textOn = (channel: number): string => Buffer.concat(received.get(channel) ?? []).toString();

    function finish(): void {
      try {
        const code = exitCodeOf(textOn(CHANNEL.status));
        resolve({ code, stdout: textOn(CHANNEL.stdout), stderr: textOn(CHANNEL.stderr) });
      } catch (error) {
        reject(error);
      }
    }

    // The handler hides its socket until it is open, which is too late to limit the wait or to read a refusal.
    function open(uri: string, protocols: string[], options: WebSocket.ClientOptions): WebSocket {
      const socket = new WebSocket(uri, protocols, options);
      signal.addEventListener('abort', () => socket.terminate());
      if (input !== undefined)
        socket.on('open', () => socket.send(Buffer.from([CHANNEL.stdin, ...Buffer.from(input)])));
      socket.on('error', reject).on('close', finish);
      socket.on('unexpected-response', (_request, response: IncomingMessage) => {
        textOf(response)
          .then((body) => reject(refusal(response.statusCode ?? 0, body)), reject)
          .finally(() => socket.terminate());
      });
      return socket;
    }

    function onData(channel: number, data: Buffer): boolean {
      received.get(channel)?.push(data);
      return true;
    }

    new WebSocketHandler(config, open)
      .connect(pathOf(target, command, input !== undefined), null, onData)
      .catch(reject);
  });
}

function pathOf({ namespace, pod, container }: ExecTarget, command: string[], hasInput: boolean): string {
  const query = new URLSearchParams({ stdout: 'true', stderr: 'true', ...(container && { container }) });
  if (hasInput) query.set('stdin', 'true');
  for (const word of command) query.append('command', word);
  return `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(pod)}/exec?${query}`;
}

function exitCodeOf(report: string): number {
  if (!report) throw new Error('the connection was closed before the command ended');
  const status = JSON.parse(report) as Status & { status?: string };
  if (status.status === 'Success') return 0;
  const exit = status.details?.causes?.find((cause) => cause.reason === 'ExitCode');
  if (exit) return Number(exit.message);
  throw new ApiError(status.code ?? 500, status.message ?? 'The command could not be run.', { reason: status.reason });
}
