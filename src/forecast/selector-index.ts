import type { LabelSelector } from '../model/objects/meta.ts';
import { matchesSelector, type Labels } from '../cluster/selectors.ts';

interface Entry<Item> {
  selector: LabelSelector;
  item: Item;
}

/** The labels of which a matching object must have one. Empty where the selector demands no value. */
function anchorsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string[][] {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => [`${key}=${value}`]),
    ...matchExpressions
      .filter(({ operator }) => operator === 'In')
      .map(({ key, values }) => [...new Set(values)].map((value) => `${key}=${value}`)),
  ];
}

/** Finds the selectors that match a set of labels without trying them all. */
export class SelectorIndex<Item> {
  private readonly byLabel = new Map<string, Entry<Item>[]>();
  private readonly unanchored: Entry<Item>[] = [];

  add(selector: LabelSelector | undefined, item: Item): void {
    if (!selector) return;
    // Filing under the rarest label keeps a label that every selector shares from making one long list.
    const sizeOf = (labels: string[]): number => labels.reduce((sum, each) => sum + this.filed(each).length, 0);
    const [labels] = anchorsOf(selector).sort((left, right) => sizeOf(left) - sizeOf(right));
    if (!labels) this.unanchored.push({ selector, item });
    for (const label of labels ?? []) this.byLabel.set(label, [...this.filed(label), { selector, item }]);
  }

  matching(labels: Labels): Item[] {
    const candidates = [...this.unanchored];
    for (const key in labels) candidates.push(...this.filed(`${key}=${labels[key]}`));
    return candidates.filter(({ selector }) => matchesSelector(selector, labels)).map(({ item }) => item);
  }

  private filed(label: string): Entry<Item>[] {
    return this.byLabel.get(label) ?? [];
  }
}
