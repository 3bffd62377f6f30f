import type { Container, Pod } from '../model/objects/pod.ts';

/** By resource name, in thousandths, so that sums of CPU stay exact. */
export type Amounts = Record<string, number>;

const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY: Record<string, number> = { Ki: 10, Mi: 20, Gi: 30, Ti: 40, Pi: 50, Ei: 60 };
const QUANTITY = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([a-zA-Z]*)$/;

/** A Kubernetes quantity in thousandths: 250 for `250m`. Anything unreadable counts as 0. */
export function parseQuantity(text: string): number {
  const [, digits, suffix = ''] = QUANTITY.exec(text) ?? [];
  const unit = suffix in BINARY ? 2 ** Number(BINARY[suffix]) : 10 ** Number(DECIMAL[suffix]);
  return Math.round(Number(digits) * unit * 1000) || 0;
}

export function parseAmounts(quantities: Record<string, string> = {}): Amounts {
  const amounts: Amounts = {};
  for (const [name, text] of Object.entries(quantities)) amounts[name] = parseQuantity(text);
  return amounts;
}

export function addAmounts(total: Amounts, amounts: Amounts, sign: 1 | -1 = 1): Amounts {
  for (const name in amounts) total[name] = (total[name] ?? 0) + sign * (amounts[name] ?? 0);
  return total;
}

/** Containers and sidecars together, or the largest init container if that is more; then the runtime's overhead. */
function podTotal({ spec = {} }: Pod, amountsOf: (holder: Pick<Container, 'resources'>) => Amounts): Amounts {
  const total: Amounts = {};
  const peaks: Amounts[] = [];
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === 'Always') addAmounts(total, amountsOf(container));
    else peaks.push(addAmounts(amountsOf(container), total));
  }
  for (const container of spec.containers ?? []) addAmounts(total, amountsOf(container));
  for (const [name, peak] of peaks.flatMap((each) => Object.entries(each))) {
    total[name] = Math.max(total[name] ?? 0, peak);
  }
  // What the pod states for itself as a whole takes the place of its containers' sum.
  if (spec.resources) Object.assign(total, amountsOf(spec));
  return spec.overhead ? addAmounts(total, parseAmounts(spec.overhead)) : total;
}

/** What the scheduler reserves for a pod. */
export function requestsOf(pod: Pod): Amounts {
  const total = podTotal(pod, ({ resources }) => parseAmounts({ ...resources?.limits, ...resources?.requests }));
  total.pods = 1000;
  return total;
}

export const limitsOf = (pod: Pod): Amounts => podTotal(pod, ({ resources }) => parseAmounts(resources?.limits));

export function hostPortsOf({ spec = {} }: Pod): string[] {
  return (spec.containers ?? [])
    .flatMap(({ ports = [] }) => ports)
    .filter(({ hostPort }) => hostPort)
    .map(({ hostPort, protocol = 'TCP' }) => `${hostPort}/${protocol}`);
}
