import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { CHECKS } from '../../preflight/index.ts';
import type { Config } from '../config/load.ts';
import { didYouMean } from '../config/suggest.ts';
import { UsageError } from '../base/errors.ts';
import { checkIgnoredBy } from '../cluster/ignore.ts';
import { parseSelector } from '../cluster/selectors.ts';
import { isNarrowed } from '../plan/choose-nodes.ts';
import { requireApprovedSettings } from '../plan/approval.ts';
import type { Approval } from '../model/approval.ts';
import { type GateId, GATES } from '../model/gate.ts';
import { DEFAULT_SETTINGS, type Settings } from '../model/settings.ts';
import { parseTarget, type Scope } from '../plan/target.ts';
import type { Flags } from './flags.ts';

const DEFAULT_CONFIG = 'upgrade.yaml';
const CHECK_IDS = CHECKS.map(({ id }) => id);

/** What the user asked for: the flags, over upgrade.yaml, over the defaults. */
export interface Invocation {
  flags: Flags;
  settings: Settings;
  scope: Scope;
  /** `optional`: the command can do its main work over SSH, even without a kubeconfig. */
  kube: { kubeconfig?: string; context?: string; optional?: boolean };
  ssh: Config['ssh'];
}

function given<Values extends object>(values: Values): Partial<Values> {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as Partial<Values>;
}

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

async function readConfig(path: string | undefined): Promise<Config> {
  if (path === undefined && !existsSync(DEFAULT_CONFIG)) return { settings: {}, ssh: {} };
  return (await import('../config/load.ts')).loadConfig(path ?? DEFAULT_CONFIG, CHECK_IDS);
}

function settingsFrom(flags: Flags, config: Pick<Config, 'settings'>): Settings {
  const base = { ...DEFAULT_SETTINGS, ...given(config.settings) };
  const { patches, skipPhases, etcdUpgrade, ignorePreflightErrors } = flags;
  const ignore = { ...Object.fromEntries((flags.ignore ?? []).map((id) => [id, ''])), ...base.ignore };
  const skipGates = [...base.skipGates, ...(flags.skipGate ?? [])];
  Object.keys(ignore).forEach(requireCheck);
  requireKnown(skipGates, GATES, 'gate');
  return {
    ...base,
    ...given({
      deleteEmptyDirData: flags.deleteEmptydirData,
      force: flags.force,
      surge: flags.surge,
      waitForJobsSeconds: flags.waitForJobs,
      maxParallel: flags.maxParallel,
      everyMinor: flags.everyMinor,
      soakSeconds: flags.soak,
      gateTimeoutSeconds: flags.gateTimeout,
      drainTimeoutSeconds: flags.drainTimeout,
      probeImage: flags.probeImage,
      probeNamespace: flags.probeNamespace,
      probePullSecrets: flags.probePullSecret,
      binaries: flags.binaries,
      keepBackups: flags.keepBackups,
      backupCopy: flags.backupCopy,
      fastRestart: flags.fastRestart,
      with: flags.with,
      rebootTimeoutSeconds: flags.rebootTimeout,
      calicoManifests: flags.calicoManifests,
      podRange: flags.podRange,
      // commander makes these true unless their --no- flag is given.
      drain: flags.drain ? undefined : flags.drain,
      rehearsal: flags.rehearsal ? undefined : flags.rehearsal,
      externalEtcdBackedUp: flags.externalEtcdBackedUp,
    }),
    ignore,
    skipGates: [...new Set(skipGates)] as GateId[],
    kubeadm: { ...base.kubeadm, ...given({ patches, skipPhases, etcdUpgrade, ignorePreflightErrors }) },
  };
}

export function settingsGivenBy(flags: Flags): string[] {
  const settings = settingsFrom(flags, { settings: {} });
  const keys = Object.keys(settings) as (keyof Settings)[];
  return keys.filter((key) => !isDeepStrictEqual(settings[key], DEFAULT_SETTINGS[key]));
}

/** A saved plan stands in for the flags that made it, and for a config that is not at hand. */
function withApproval(config: Config, { settings, fromFlags, to, nodes, selector }: Approval): Config {
  const configured = Object.entries(given(config.settings)).filter(([key]) => !fromFlags.includes(key));
  return {
    ...config,
    to,
    nodes: nodes && [...nodes],
    selector,
    settings: { ...settings, ...Object.fromEntries(configured) },
  };
}

export async function resolveInvocation(flags: Flags, savedPlan?: string): Promise<Invocation> {
  const approval =
    savedPlan === undefined ? undefined : await (await import('../config/approval-file.ts')).readApproval(savedPlan);
  const written = await readConfig(flags.config);
  const config = approval ? withApproval(written, approval) : written;
  const settings = settingsFrom(flags, config);
  const manifest = flags.cniManifest ?? config.cniManifest;
  if (manifest !== undefined) settings.cniManifest = await (await import('../read/objects.ts')).readObjects(manifest);
  // An example is another cluster than the one that the config describes, and carries its own target.
  const configured: Scope = flags.example === undefined || approval ? config : {};
  const wanted = flags.to ?? configured.to;
  const to = wanted === undefined ? undefined : parseTarget(wanted);
  if (approval) requireApprovedSettings(approval, to ?? approval.to, settings);
  const asked = { nodes: flags.node, selector: flags.selector };
  const { nodes, selector } = isNarrowed(asked) ? asked : configured;
  if (selector !== undefined) parseSelector(selector);
  const { sshConfig, sshUser, sshKey } = flags;
  return {
    flags,
    settings,
    scope: { to: approval?.to ?? to, nodes, selector, approval },
    kube: { kubeconfig: flags.kubeconfig ?? config.kubeconfig, context: flags.context ?? config.context },
    ssh: { ...config.ssh, ...given({ sshConfig, sshUser, sshKey }) },
  };
}
