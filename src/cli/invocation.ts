import { existsSync, lstatSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { CHECKS } from '../../preflight/index.ts';
import { UsageError } from '../base/errors.ts';
import { didYouMean } from '../base/suggest.ts';
import { checkIgnoredBy } from '../cluster/ignore.ts';
import { parseSelector } from '../cluster/selectors.ts';
import { readCalledFiles } from '../config/called-files.ts';
import type { ConnectOptions } from '../kube/kubeconfig.ts';
import { configOfCluster } from '../config/fleet.ts';
import type { Approval } from '../model/approval.ts';
import { requireApprovedSettings } from '../plan/approval/require.ts';
import { isNarrowed } from '../plan/choose-nodes.ts';
import { parseTarget, type Scope } from '../plan/target.ts';
import { ROLLBACK_REHEARSAL } from '../rehearsal/going-back.ts';
import { GATES } from '../settings/gates.ts';
import {
  collect,
  type Config,
  type Flags,
  isBadSource,
  labelOf,
  type NamedRow,
  ROWS,
  rowsIn,
  type Settings,
  settingsWith,
  valueIn,
  withoutSecret,
} from '../settings/index.ts';

const DEFAULT_CONFIG = 'upgrade.yaml';
const CHECK_IDS = [...CHECKS, ROLLBACK_REHEARSAL].map(({ id }) => id);

/** What the user asked for: the flags, over upgrade.yaml, over the defaults. */
export interface Invocation {
  flags: Flags;
  settings: Settings;
  scope: Scope;
  /** `optional`: the command can do its main work over SSH, even without a kubeconfig. */
  kube: ConnectOptions & { optional?: boolean };
  ssh: Config['ssh'];
  /** The cluster's name, where it is one of several in this process. */
  fleetName?: string;
}

const givenFor = (flags: Flags, { name }: NamedRow): unknown => flags[name as keyof Flags];

function requireKnown(ids: readonly string[], known: readonly string[], noun: string): void {
  const unknown = ids.find((id) => !known.includes(id));
  if (unknown !== undefined) {
    throw new UsageError(
      `There is no ${noun} "${unknown}"; "upgrade explain" lists them.${didYouMean(unknown, [...known])}`,
    );
  }
}

/** `value` is `CHECK`, or `CHECK:namespace/name`. */
export const requireCheck = (value: string): void => requireKnown([checkIgnoredBy(value)], CHECK_IDS, 'check');

/** A config runs commands, here and as root on the nodes. Anyone can leave one in a shared folder, such as /tmp. */
function requireOwnFile(path: string): void {
  const trusted = [0, process.getuid?.(), Number(process.env.SUDO_UID)];
  const stranger = [lstatSync(path).uid, statSync(path).uid].find((owner) => !trusted.includes(owner));
  if (stranger === undefined) return;
  throw new UsageError(
    `${path} in this folder belongs to another user (UID ${stranger}), and a config can run commands as root on the nodes. ` +
      `Read it, and then add --config ${path}. To leave it out, add --config /dev/null.`,
  );
}

export async function readConfig(path: string | undefined): Promise<Config> {
  if (path === undefined && !existsSync(DEFAULT_CONFIG)) return { settings: {}, ssh: {} };
  if (path === undefined) requireOwnFile(DEFAULT_CONFIG);
  return (await import('../config/load.ts')).loadConfig(path ?? DEFAULT_CONFIG, CHECK_IDS);
}

/** A saved plan replaces the flags that made it, and a config that is not on this machine. */
function settingsFrom(flags: Flags, config: Config, approval: Approval | undefined): Settings {
  const settings = settingsWith((row) => {
    const wasFlag = approval?.fromFlags.some((name) => name === row.name || name === row.group);
    const configured = wasFlag && row.saved ? undefined : valueIn(config.settings, row);
    const base = configured ?? (approval && valueIn(approval.settings, row)) ?? row.default;
    const given = givenFor(flags, row);
    if (isBadSource(row, given ?? configured)) {
      throw new UsageError(
        `${labelOf(row)} is not a valid URL or path. It is not shown, since it may hold a password. ` +
          `Begin a URL with https:// or http://, and a path with /${row.onNodes ? '' : ' or ./'}. ` +
          'In a password write / as %2F and ? as %3F. Write every # as %23, and an @ after the host as %40.',
      );
    }
    const value = given === undefined ? base : (row.type.join?.(base, given) ?? given);
    // A saved plan and a printed command lack a URL's secrets. The config may have them.
    const whole = valueIn(config.settings, row);
    return row.secret && withoutSecret(row, whole) === value ? whole : value;
  });
  Object.keys(settings.ignore).forEach(requireCheck);
  requireKnown(settings.skipGates, GATES, 'gate');
  return settings;
}

export const settingsGivenBy = (flags: Flags): string[] =>
  ROWS.filter((row) => row.saved === 'value' && givenFor(flags, row) !== undefined).map(({ name }) => name);

export async function resolveInvocation(flags: Flags, savedPlan?: string): Promise<Invocation> {
  const approval =
    savedPlan === undefined ? undefined : await (await import('./approval-file.ts')).readApproval(savedPlan);
  return invocationOf(flags, await readConfig(flags.config), approval);
}

export async function invocationOf(flags: Flags, file: Config, approval?: Approval): Promise<Invocation> {
  const config = configOfCluster(file, flags);
  const settings = settingsFrom(flags, config, approval);
  const manifest = flags.cniManifest ?? config.cniManifest;
  if (manifest !== undefined) settings.cniManifest = await (await import('../read/walk.ts')).readObjects(manifest);
  settings.calledFiles = await readCalledFiles(settings, dirname(resolve(flags.config ?? DEFAULT_CONFIG)));
  // An example is another cluster than the one that the config describes, and carries its own target.
  const configured: Scope = approval ?? (flags.example === undefined ? config : {});
  const wanted = flags.to ?? configured.to;
  const to = wanted === undefined ? undefined : parseTarget(wanted);
  if (approval) requireApprovedSettings(approval, to ?? approval.to, settings);
  const { nodes, selector } = isNarrowed(flags) ? flags : configured;
  if (selector !== undefined) parseSelector(selector);
  return {
    flags,
    settings,
    scope: { to: approval?.to ?? to, nodes, selector, approval },
    kube: {
      kubeconfig: config.kubeconfig,
      context: config.context,
      name: file.clusters && (flags.context ?? file.context),
    },
    ssh: { ...config.ssh, ...collect(rowsIn('ssh'), (row) => givenFor(flags, row)) },
  };
}
