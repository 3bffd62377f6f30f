import type { Host } from '../../host/host.ts';
import type { LookupFailure, PackageFacts } from '../../model/package-facts.ts';
import type { Settings } from '../../model/settings.ts';
import { readApt } from './apt.ts';
import { readBinaries } from './binary.ts';
import type { Source } from './lookup.ts';
import { readOwnership, type Ownership } from './ownership.ts';
import { readRpm } from './rpm.ts';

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
