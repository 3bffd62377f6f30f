import { UpgradeError } from '../../base/errors.ts';
import { REDACTED, redactUrl, SECRET_IS_MISSING } from '../../base/redact.ts';
import { releaseFolder } from '../../cluster/packages/binaries.ts';
import type { Host } from '../../host/host.ts';
import {
  type LookupFailure,
  type PackageFacts,
  type PackageManager,
  type Program,
  PROGRAMS,
} from '../../model/package-facts.ts';
import type { Settings } from '../../settings/index.ts';
import { valueOf, valuesOf } from '../hosts/section.ts';
import { readApt } from './apt.ts';
import { type Answer, read, type Source } from './lookup.ts';
import { readRpm } from './rpm.ts';

type Ownership = Pick<PackageFacts, 'manager' | 'architecture' | 'paths' | 'installed' | 'foreignOwner'>;

const ARCHITECTURES: Record<string, string> = { x86_64: 'amd64', aarch64: 'arm64', armv7l: 'arm' };

/** Finds what owns the kubeadm that root would run. */
async function readOwnership(host: Host): Promise<Ownership> {
  const output = await read(host, 'package-owner');
  const first = (label: string): string | undefined => valueOf(output, label);
  const byProgram = (prefix: string): Partial<Record<Program, string>> =>
    Object.fromEntries(PROGRAMS.flatMap((name) => valuesOf(output, `${prefix}-${name}`).map((value) => [name, value])));

  const machine = first('machine') ?? '';
  const common = { architecture: ARCHITECTURES[machine] ?? machine, paths: byProgram('path') };
  if (!common.paths.kubeadm) throw new UpgradeError("kubeadm is not on root's PATH");

  const rpmTool = first('tool') as PackageManager | undefined;
  if (first('deb-owner') === 'kubeadm') return { manager: 'apt', ...common, installed: byProgram('deb') };
  if (first('rpm-owner') === 'kubeadm' && rpmTool) return { manager: rpmTool, ...common, installed: byProgram('rpm') };
  const foreignOwner = first('deb-owner') ?? first('rpm-owner');
  const installed = { ...byProgram('deb'), ...byProgram('rpm') };
  return { manager: 'binary', ...common, installed, ...(foreignOwner && { foreignOwner }) };
}

/** A server of plain files has no index, so each patch is tried. No minor has gone past its .20. */
const PATCHES = Array.from({ length: 25 }, (_, patch) => patch);

async function lookUp(host: Host, source: string, architecture: string | undefined, minor: string): Promise<Answer> {
  if (source.includes(REDACTED)) return { kind: 'unreachable', detail: `--binaries: ${SECRET_IS_MISSING}` };
  const versions = PATCHES.map((patch) => `${minor}.${patch}`);
  const checksums = versions.map((version) => `${releaseFolder(source, version, architecture)}/kubeadm.sha256`);
  const output = await read(host, 'binary-offers', { FILES: checksums });
  const statuses = valuesOf(output, 'status');
  const error = output.split('\n').find((line) => line.includes('curl: '));
  // Object stores answer 403 for a file that they lack.
  const refusal = statuses.find((status) => !['200', '403', '404'].includes(status));
  if (error ?? refusal) return { kind: 'unreachable', detail: error ?? `HTTP status ${refusal}` };
  return versions.filter((_, index) => statuses[index] === '200');
}

function readBinaries(host: Host, source: string | undefined, architecture?: string): Source {
  if (source === undefined) return { facts: {} };
  // Refuses a bad source at once.
  releaseFolder(source, '');
  return { facts: { binaries: redactUrl(source) }, lookUp: (minor) => lookUp(host, source, architecture, minor) };
}

function readSource(host: Host, ownership: Ownership, settings: Settings): Promise<Source> | Source {
  const { manager, architecture } = ownership;
  if (manager === 'apt') return readApt(host);
  if (manager === 'binary') return readBinaries(host, settings.binaries, architecture);
  return readRpm(host, manager);
}

/** Reads how Kubernetes is installed on a host and which releases of `minors` it can get. It changes nothing there. */
export async function collectPackageFacts(host: Host, minors: string[], settings: Settings): Promise<PackageFacts> {
  const ownership = await readOwnership(host);
  const source = await readSource(host, ownership, settings);
  const available: Record<string, string[]> = {};
  const failures: Record<string, LookupFailure> = {};
  for (const minor of minors) {
    const answer = await source.lookUp?.(minor);
    if (Array.isArray(answer)) available[minor] = answer;
    else if (answer) {
      failures[minor] = answer;
      // The later minors would only wait for the same failure.
      break;
    }
  }
  return { ...ownership, ...source.facts, available, failures };
}
