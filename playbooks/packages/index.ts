import type { PackageFacts } from '../../src/model/package-facts.ts';
import type { Settings } from '../../src/model/settings.ts';
import { aptScripts } from './apt.ts';
import { binaryScripts } from './binary.ts';
import type { PackageScripts } from './common.ts';
import { rpmScripts } from './rpm.ts';

export { STAGING_DIR, stagedBinary } from './common.ts';

const STOCK_APT: PackageFacts = { manager: 'apt', available: {} };

/** The commands that bring a node's programs to `version`. Without facts, they assume kubernetes.io's apt set-up. */
export function packageScripts(facts: PackageFacts | undefined, version: string, settings: Settings): PackageScripts {
  const known = facts ?? STOCK_APT;
  if (known.manager === 'apt') return aptScripts(known, version);
  if (known.manager === 'binary') return binaryScripts(known, version, settings.binaries);
  return rpmScripts(known, known.manager, version);
}
