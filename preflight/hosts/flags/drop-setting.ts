import {
  argEdit,
  type ClusterConfiguration,
  extraArgs,
  type ComponentConfig,
} from '../../../src/cluster/kubeadm/config.ts';
import { REDACTED } from '../../../src/base/redact.ts';
import type { Flag } from '../../../src/cluster/flags.ts';
import { fieldAt } from '../../../src/cluster/changes.ts';
import type { Change, FieldEdit } from '../../../src/model/remedy.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { remedyOf } from '../changes.ts';
import { ADVICE, NOT_SAFE_TO_DROP } from '../facts/flags.ts';
import { withoutItem, type Refusal } from './refusals.ts';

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
  const isSafe = certain && !replacement && !later && !NOT_SAFE_TO_DROP.test(name);
  const remedy = isSafe ? remedyOf(`Take ${label} out`, changes) : undefined;
  if (remedy) return { remedy, fix: ADVICE[name] ?? '' };
  return { fix: later ? `Do this once the hop before is done. ${byHand}` : byHand };
}
