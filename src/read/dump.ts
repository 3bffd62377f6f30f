import type { ResourceName } from '../model/objects/catalog.ts';
import { KINDS, RESOURCE_NAMES, groupOf } from '../model/objects/kinds.ts';
import type { Gap } from '../model/snapshot.ts';
import { Sightings } from './api-uses/sightings.ts';
import { BadInput } from './parse/limits.ts';
import type { Store } from './store.ts';
import { trim } from './trim/index.ts';
import type { KubeObject, Visitor } from './walk.ts';

const lettersOf = (kind: string): string =>
  kind
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^a-z]/g, '');
const NAME_BY_KIND = new Map(RESOURCE_NAMES.map((name) => [lettersOf(KINDS[name].kind), name]));

/** Takes kubectl's output and manifests into a store, by the same trimming as a live cluster's objects. */
export class DumpReader implements Visitor {
  readonly sightings = new Sightings();
  readonly gaps: Gap[] = [];
  /** The lists that a dump had, as opposed to a snapshot. */
  readonly seen = new Set<ResourceName>();
  serverVersion: string | undefined;
  private readonly store: Store;
  private readonly cniObjects: ReadonlySet<string>;

  constructor(store: Store, cniObjects: ReadonlySet<string>) {
    this.store = store;
    this.cniObjects = cniObjects;
  }

  object(raw: KubeObject): void {
    this.sightings.inObject(raw.kind, raw);
    this.sightings.inManifest(raw.kind, raw);
    const name = this.open(raw.kind, raw.apiVersion);
    const object = name && trim(name, raw, { apiVersion: raw.apiVersion, cniObjects: this.cniObjects });
    if (name && object) this.store.put(name, object);
  }

  typedList(kind: string, apiVersion: string | undefined, whole: boolean): void {
    const name = this.open(kind, apiVersion);
    if (name && !whole) this.gaps.push({ input: name, reason: `the dump has only one page of its ${kind}List` });
  }

  version(serverVersion: string | undefined): void {
    this.serverVersion = serverVersion ?? this.serverVersion;
  }

  private open(kind: string, apiVersion: string | undefined): ResourceName | undefined {
    const name = NAME_BY_KIND.get(lettersOf(kind));
    if (!name || !isInGroup(name, apiVersion)) return undefined;
    // Passed over as a kind that we do not know, a mistyped Node would silently drop out of the plan.
    if (kind !== KINDS[name].kind)
      throw new BadInput(`it has the kind ${JSON.stringify(kind)}. Write ${KINDS[name].kind}.`);
    this.seen.add(name);
    this.store.open(name);
    return name;
  }
}

/** Other projects have a Node, a Service or an IPPool of their own. */
function isInGroup(name: ResourceName, apiVersion: string | undefined): boolean {
  const { apiVersions, custom } = KINDS[name];
  // kubectl's mixed List is `v1`, and lends that to items that name no version.
  if (!apiVersion || (apiVersion === 'v1' && !custom)) return true;
  return apiVersions.some((each) => groupOf(each) === groupOf(apiVersion));
}
