import { readFile } from 'node:fs/promises';
import { unique } from '../../base/collections.ts';
import { messageOf } from '../../base/errors.ts';
import { socketPath } from '../../cluster/kubeadm/kubelet.ts';
import { HELD_PACKAGES, IGNORE_PINS } from '../../cluster/packages/tools.ts';
import { type Host, HostError } from '../../host/host.ts';
import type { HostFacts } from '../../model/host-facts.ts';
import {
  BOOT_HAZARDS,
  type BootFacts,
  type MaintenanceFacts,
  type PackageTool,
  REMOVED_FEATURES,
} from '../../model/maintenance.ts';
import { CONTAINERD_KEPT, REBOOT_MARK } from '../../model/marks.ts';
import { type Extras, maintainsNodes } from '../../settings/with.ts';
import { withoutCredentials } from '../packages/address.ts';
import { read } from '../packages/lookup.ts';
import { valueOf, valuesOf } from './section.ts';

const NAMES_KEPT = 5;
/** dnf fetches every repository's metadata again. */
const LOOKUP_SECONDS = 600;
const TOOLS: Record<string, PackageTool> = { 'apt-get': 'apt', dnf: 'dnf', yum: 'yum' };

function toolOf({ packages, installer = '' }: Partial<HostFacts>): PackageTool | undefined {
  return packages && packages.manager !== 'binary' ? packages.manager : TOOLS[installer];
}

function timeOf(output: string, key: string): string | undefined {
  const seconds = Number(valueOf(output, key));
  return seconds ? new Date(seconds * 1000).toISOString() : undefined;
}

const detailsOf = <Kind extends string>(output: string, kinds: readonly Kind[]): { kind: Kind; detail: string }[] =>
  kinds.flatMap((kind) => unique(valuesOf(output, kind)).map((detail) => ({ kind, detail })));

export function parseUpdates(output: string, { os, containerd }: Extras): Omit<MaintenanceFacts, 'tool' | 'boot'> {
  const names = unique(valuesOf(output, 'update'));
  const program = valueOf(output, 'program');
  const unfinished = valueOf(output, 'unfinished');
  const gpuDriver = names.find((name) => /^(lib)?nvidia-(driver|compute|utils)/.test(name));
  const install = program && {
    program,
    config: valueOf(output, 'config') ?? '/etc/containerd/config.toml',
    package: valueOf(output, 'package'),
    installed: valueOf(output, 'installed'),
    offers: unique(valuesOf(output, 'offer')),
    unfinished: unfinished === 'yes' || unfinished,
    movedAt: timeOf(output, 'moved'),
    removed: detailsOf(output, REMOVED_FEATURES),
    isEdited: valueOf(output, 'edit') !== undefined,
  };
  return {
    updates: os && { count: names.length, names: names.slice(0, NAMES_KEPT), gpuDriver },
    containerd: containerd ? install || null : undefined,
    problems: unique(valuesOf(output, 'problem').map(withoutCredentials)),
  };
}

export function parseBoot(output: string): BootFacts {
  return {
    reason: valueOf(output, 'reason'),
    rebootedAt: timeOf(output, 'rebooted'),
    hazards: detailsOf(output, BOOT_HAZARDS),
  };
}

/** Only Linux has one, and only Linux can be a node. */
const ourBootId = (): Promise<string> => readFile('/proc/sys/kernel/random/boot_id', 'utf8').catch(() => '');

/** Reads what `--with` would do to a host, and changes nothing on it. */
export async function collectMaintenanceFacts(
  host: Host,
  known: Partial<HostFacts>,
  extras: Extras = {},
): Promise<MaintenanceFacts | undefined> {
  if (!maintainsNodes({ with: extras })) return undefined;
  const { os, containerd, reboot } = extras;
  const tool = toolOf(known);
  const facts: MaintenanceFacts = { tool, problems: [] };
  try {
    if (reboot) {
      const boot = parseBoot(await read(host, 'boot', { MANAGER: tool ?? 'none', MARK: REBOOT_MARK }));
      facts.boot = { ...boot, runsHere: known.bootId === (await ourBootId()).trim() };
    }
    if (!tool || !(os || containerd)) return facts;
    const values = {
      ...{ MANAGER: tool, HELD: HELD_PACKAGES, KEPT: CONTAINERD_KEPT },
      ...{ WANTS_OS: Boolean(os), WANTS_CONTAINERD: Boolean(containerd) },
      SOCKET: socketPath(known.criSocket),
      IGNORE_PINS: tool === 'apt' ? '' : IGNORE_PINS[tool],
    };
    return { ...facts, ...parseUpdates(await read(host, 'updates', values, LOOKUP_SECONDS), extras) };
  } catch (error) {
    if (error instanceof HostError && error.kind !== 'timeout') throw error;
    return { ...facts, problems: [messageOf(error)] };
  }
}
