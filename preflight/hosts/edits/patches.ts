import { KEPT_PATCHES } from '../../../src/cluster/kubeadm/options.ts';
import { internalIp, nameOf } from '../../../src/cluster/objects.ts';
import { parseQuantity } from '../../../src/forecast/requests.ts';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import type { Node } from '../../../src/model/objects/node.ts';
import type { HostChange } from '../../../src/model/remedy.ts';
import type { CheckContext } from '../../check.ts';
import { addLines } from '../changes.ts';

const wordsOf = (host: HostFacts | undefined, target: string): string[] =>
  (host?.patches !== 'missing' && host?.patches?.[target]) || [];

/** kubeadm writes 0.5 as 500m, and 5m as 5m0s. */
const isSame = (one: string, other: string): boolean =>
  one === other.replace(/(?<=\dm)0s$/, '') || (parseQuantity(one) > 0 && parseQuantity(one) === parseQuantity(other));

/**
 * Whether a kubeadm patch for `target` names a field or a flag. With `setting`, it must not give that key only
 * other values: the file may have been edited since the patch was written.
 */
export function isPatched(host: HostFacts, target: string, name: string, setting?: [string, string]): boolean {
  const words = wordsOf(host, target);
  const [key, value = ''] = setting ?? [];
  const given = words.filter((word) => word.startsWith(`${key}=`)).map((word) => word.slice(word.indexOf('=') + 1));
  return words.includes(name) && (given.length === 0 || given.some((each) => isSame(each, value)));
}

/** The number, boolean or list that a flattened value was. */
export function unflatten(text: string): unknown {
  return /^(true|false|-?(0|[1-9]\d*)(\.\d+)?|\[["{\d].*\])$/s.test(text) ? JSON.parse(text) : text;
}

/** Such a value must not reach a shared configuration, though every node there is today may have it. */
export function namesNode(node: Node | undefined, value = ''): boolean {
  const words = [value, ...value.split(/[/,[\]]|:(?=\d+(?:,|$))/)];
  return node !== undefined && words.some((word) => word === nameOf(node) || word === internalIp(node));
}

/** kubeadm applies patches in the order of their names, so a higher number adds to the others, or overrules them. */
export function addPatch(context: CheckContext, node: string, target: string, patch: object): HostChange {
  const { snapshot, settings } = context;
  const taken = wordsOf(snapshot.hosts?.[node], target).map((word) => Number(/_fix(\d+)\b/.exec(word)?.[1] ?? 0));
  const number = String(Math.max(0, ...taken) + 1).padStart(3, '0');
  const file = `${target}_fix${number}${Array.isArray(patch) ? '+json' : ''}.json`;
  return addLines(node, `${settings.kubeadm.patches || KEPT_PATCHES}/${file}`, [JSON.stringify(patch)]);
}

export const whoReadsPatches = ({ settings }: CheckContext): string | false =>
  !settings.kubeadm.patches &&
  `Every later run passes that folder to kubeadm. An upgrade by hand needs --patches ${KEPT_PATCHES} there.`;
