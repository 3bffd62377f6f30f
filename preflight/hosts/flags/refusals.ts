import { REDACTED } from '../../../src/base/redact.ts';
import { fieldAt } from '../../../src/cluster/changes.ts';
import type { Flag } from '../../../src/cluster/flags.ts';
import {
  argEdit,
  type ClusterConfiguration,
  type ComponentConfig,
  extraArgs,
} from '../../../src/cluster/kubeadm/config.ts';
import { atLeast, minorOf } from '../../../src/cluster/versions.ts';
import type { Change, FieldEdit } from '../../../src/model/remedy.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { remedyOf } from '../changes.ts';
import gates from '../facts/feature-gates.json' with { type: 'json' };
import facts from '../facts/flags.json' with { type: 'json' };

/** Names, by the first minor that refuses them. */
type Removals = Record<string, string[]>;

const REMOVED_FLAGS: Record<string, Removals> = facts.programs;
const ADVICE = new Map(Object.entries(facts.advice));

/** What to do where removing a setting is not enough. */
export const adviceOn = (name: string): string | undefined => ADVICE.get(name);

export const isSafeToDrop = (name: string): boolean => !facts.notSafeToDrop.some((start) => name.startsWith(start));

/** One setting that a program of the target version will not start with. */
export interface Refusal {
  /** The flag, gate or plugin. */
  name: string;
  /** As a person would name it: `--cloud-config`, `feature gate AppArmor`. */
  label: string;
  /** The flag that holds it. */
  flag: string;
  reason: string;
  /** False where the target may still take it. */
  certain: boolean;
  /** What to set in its place, where removing it would do harm. */
  replacement?: string;
}

type Verdict = Pick<Refusal, 'reason' | 'certain' | 'replacement'>;

export function lookUp(table: Removals | undefined, name: string, to: string, change = 'removed'): Verdict | undefined {
  const minors = Object.entries(table ?? {}).find(([, names]) => names.includes(name))?.[0];
  if (!minors) return undefined;
  const [first = '', last = first] = minors.split('-');
  const reason = first === last ? `${change} in ${first}` : `${change} between ${first} and ${last}`;
  return atLeast(to, first) ? { reason, certain: atLeast(to, last) } : undefined;
}

export function refusedGate(name: string, value: string, to: string): Refusal[] {
  const locked = /^(f|false|0)$/i.test(value)
    ? lookUp(gates.lockedOn, name, to, 'locked to true')
    : lookUp(gates.lockedOff, name, to, 'locked to false');
  const verdicts = [lookUp(gates.removed, name, to), locked];
  const verdict = verdicts.find((each) => each?.certain) ?? verdicts.find(Boolean);
  return verdict ? [{ name, label: `feature gate ${name}`, flag: 'feature-gates', ...verdict }] : [];
}

function refusedProvider(provider: string, program: string, to: string, keepsProviders: boolean): Verdict | undefined {
  const replacement = '--cloud-provider=external';
  const removal = lookUp(facts.cloudProviders, provider, to);
  // Before 1.29 the API server may never look its provider up.
  const certain = program !== 'kube-apiserver' || atLeast(to, '1.29');
  if (removal) return { reason: `the in-tree provider ${provider} was ${removal.reason}`, certain, replacement };
  const isOff = atLeast(to, '1.31') || (atLeast(to, '1.29') && !keepsProviders);
  return isOff ? { reason: `the in-tree provider ${provider} is off from 1.29`, certain, replacement } : undefined;
}

function refusedValue(flag: Flag, program: string, to: string, keepsProviders: boolean): Verdict | undefined {
  const { name, value = 'true' } = flag;
  if (name === 'cloud-provider' && !['', 'external'].includes(value)) {
    return refusedProvider(value, program, to, keepsProviders);
  }
  const runsOnce = program === 'kubelet' && name === 'runonce' && value === 'true' && atLeast(to, '1.32');
  return runsOnce ? { reason: 'an error from 1.32', certain: true } : undefined;
}

/**
 * What `program` at version `to` refuses among these flags, their feature gates and their admission plugins.
 * `cloudGate` is DisableCloudProviders in its configuration file.
 */
export function refusals(program: string, flags: readonly Flag[], to: string, cloudGate?: string): Refusal[] {
  const keepsProviders =
    cloudGate === 'false' || flags.some(({ value }) => /DisableCloudProviders=false/.test(value ?? ''));
  return flags.flatMap((flag): Refusal[] => {
    const { name, value = '' } = flag;
    const items = value.split(',').map((item) => item.trim());
    if (name === 'feature-gates') {
      const pairs = items.map((item) => item.split('=').map((part) => part.trim()));
      return pairs.flatMap(([gate = '', setting = '']) => refusedGate(gate, setting.toLowerCase(), to));
    }
    if (/^(en|dis)able-admission-plugins$/.test(name)) {
      return items.flatMap((plugin) => {
        const verdict = lookUp(facts.admissionPlugins, plugin, to);
        return verdict ? [{ name: plugin, label: `admission plugin ${plugin}`, flag: name, ...verdict }] : [];
      });
    }
    const verdict = lookUp(REMOVED_FLAGS[program], name, to) ?? refusedValue(flag, program, to, keepsProviders);
    return verdict ? [{ name, label: `--${name}`, flag: name, ...verdict }] : [];
  });
}

/** A list of gates or plugins without one of them; undefined when nothing is left. */
function withoutItem(list: string, name: string): string | undefined {
  const rest = list.split(',').filter((item) => item.split('=')[0]?.trim() !== name);
  return rest.join() || undefined;
}

/** What `program` at `to` still takes of a flag's value; undefined when that is nothing. */
export function acceptedPart(program: string, name: string, value: string | undefined, to: string): string | undefined {
  const refused = refusals(program, [{ name, value, words: [] }], to).filter(({ certain }) => certain);
  return refused.reduce((rest, each) => (rest && each.name !== name ? withoutItem(rest, each.name) : undefined), value);
}

export function headline(
  program: string,
  { label, certain }: Refusal,
  to: string,
): Pick<Draft, 'severity' | 'message'> {
  const message = `${program} ${minorOf(to)} ${certain ? 'refuses' : 'may refuse'} ${label}`;
  return { severity: certain ? 'blocker' : 'warning', message };
}

/** What to do about a refusal, which is in `place`. */
export function advice({ name, label, replacement }: Refusal, place: string): string {
  if (replacement) {
    return `First install the provider's own cloud controller manager and CSI driver: without them, load balancers and disks stop being managed. Then set ${replacement} in ${place}`;
  }
  return `${adviceOn(name) ?? ''} Remove ${label} from ${place}`.trimStart();
}

/**
 * The sed program that takes a refused flag, or a gate in its list, out of a unit or an environment file. There is
 * none for a value with other than plain characters, of which a part might stay behind.
 */
export function withoutFlag({ name, flag }: Refusal, { words, value }: Flag, file: string): string | undefined {
  const spelled = words[0]?.split('=')[0] ?? '';
  if (!/^[\w/.:,=@+-]*$/.test(value ?? '') || value === '' || value?.includes(REDACTED)) return undefined;
  if (value === undefined) return `s#${spelled}($|[^[:alnum:]=_-])#\\1#`;
  const setting = `${spelled}${words.length > 1 ? ' +' : '='}${name === flag ? '[[:alnum:]/.:,=@_+-]+' : `${name}=\\w+`}`;
  const inList = name === flag ? [] : [`s#\\b${name}=\\w+,##`, `s#,${name}=\\w+##`];
  // In a unit, quotes that held only this would become an empty argument.
  const quoted = /\.(service|conf)$/.test(file) ? [`s# "${setting}"##`] : [];
  return [...inList, ...quoted, `s#${setting}##`].join('; ');
}

export function withoutArg({ name, flag }: Refusal, config: ClusterConfiguration, section: string[]): FieldEdit[] {
  const args = extraArgs(fieldAt(config, section) as ComponentConfig).filter((arg) => arg.name === flag);
  // A path cannot tell two flags of one name apart.
  if (args.length !== 1) return [];
  const to = name === flag ? undefined : withoutItem(args[0]?.value ?? '', name);
  return [argEdit(config, section, flag, to)];
}

/**
 * The remedy that takes a refused setting out, or else the advice. It does that only one minor ahead, where the
 * setting no longer has an effect: earlier, the running release may depend on it.
 */
export function dropSetting(
  { later }: CheckContext,
  { name, label, certain, replacement }: Refusal,
  changes: Change[],
  byHand: string,
): Pick<Draft, 'remedy' | 'fix'> {
  const isSafe = certain && !replacement && !later && isSafeToDrop(name);
  const remedy = isSafe ? remedyOf(`Remove ${label}`, changes) : undefined;
  if (remedy) return { remedy, fix: adviceOn(name) ?? '' };
  return { fix: later ? `Do this once the hop before is done. ${byHand}` : byHand };
}
