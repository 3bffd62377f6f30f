import { REDACTED, redactUrl, SECRET_IS_MISSING } from '../../base/redact.ts';
import type { Host } from '../../host/host.ts';
import { releaseFolder } from '../../cluster/packages/binaries.ts';
import type { Answer, Source } from './lookup.ts';
import { labelled, read } from './read.ts';

/** A server of plain files has no index, so each patch is tried. No minor has gone past its .20. */
const PATCHES = Array.from({ length: 25 }, (_, patch) => patch);

async function lookUp(host: Host, source: string, architecture: string | undefined, minor: string): Promise<Answer> {
  if (source.includes(REDACTED)) return { kind: 'unreachable', detail: `--binaries: ${SECRET_IS_MISSING}` };
  const versions = PATCHES.map((patch) => `${minor}.${patch}`);
  const checksums = versions.map((version) => `${releaseFolder(source, version, architecture)}/kubeadm.sha256`);
  const output = await read(host, 'binary-offers', { FILES: checksums });
  const statuses = labelled(output, 'status');
  const error = output.split('\n').find((line) => line.includes('curl: '));
  // Object stores answer 403 for a file that they lack.
  const refusal = statuses.find((status) => !['200', '403', '404'].includes(status));
  if (error ?? refusal) return { kind: 'unreachable', detail: error ?? `HTTP status ${refusal}` };
  return versions.filter((_, index) => statuses[index] === '200');
}

export function readBinaries(host: Host, source: string | undefined, architecture?: string): Source {
  if (source === undefined) return { facts: {} };
  // Refuses a bad source at once.
  releaseFolder(source, '');
  return { facts: { binaries: redactUrl(source) }, lookUp: (minor) => lookUp(host, source, architecture, minor) };
}
