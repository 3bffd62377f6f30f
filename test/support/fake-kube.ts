import { createHash } from 'node:crypto';
import { ApiError, type Kube } from '../../src/kube/kube.ts';

// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Item = any;

const PATH = /^\/apis?\/(?:[^/]+\/)?v\d\w*(?:\/namespaces\/([^/]+)(?=\/))?\/([a-z]+)(?:\/([^/]+))?(\/eviction)?$/;

/** It follows the content, so a test that edits an object directly causes a conflict too. */
const versionOf = (object: Item): string => createHash('sha1').update(JSON.stringify(object)).digest('hex');

function merge(target: Item, patch: object): void {
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) Reflect.deleteProperty(target, key);
    else if (typeof value === 'object' && !Array.isArray(value)) merge((target[key] ??= {}), value);
    else target[key] = value;
  }
}

function isSelected({ metadata, spec }: Item, { labelSelector = '', fieldSelector = '' }: Item = {}): boolean {
  const [field, wanted] = fieldSelector.split('=');
  const fields = { 'spec.nodeName': spec?.nodeName, 'metadata.name': metadata.name };
  if (field in fields && fields[field] !== wanted) return false;
  return (labelSelector.match(/[^,(]+(\(.*\))?/g) ?? []).every((term: string) => {
    const [key, operator, value] = term.split(/(!=|=| in )/);
    const actual = metadata.labels?.[key!];
    if (operator === ' in ') return value!.slice(1, -1).split(',').includes(actual);
    return operator ? (actual === value) === (operator === '=') : actual !== undefined;
  });
}

/**
 * The one stand-in for the API server: objects in memory, with selectors, merge patches, conflicts, evictions and
 * watches. It runs no controller. A test that needs one overrides `admit`, `remove`, `evict` or `written`.
 */
export class FakeKube implements Kube {
  readonly server = 'https://127.0.0.1:1';
  gitVersion = 'v1.32.3';
  /** By the name of the list in a path, such as `daemonsets`. */
  objects: Record<string, Item[]>;
  /** Runs before each request. It may change the objects, or throw to refuse. */
  intercept: (method: string, path: string, body?: Item) => void = () => undefined;
  readonly #watchers = new Set<() => void>();

  constructor(objects: Record<string, Item[]> = {}) {
    this.objects = objects;
  }

  /** What is stored for an object that is sent, or throws to refuse it. */
  admit(_plural: string, object: Item, _old?: Item): Item {
    return object;
  }

  remove(plural: string, object: Item): void {
    this.objects[plural] = this.objects[plural]!.filter((each) => each !== object);
  }

  evict(pod: Item, _eviction: Item): void {
    this.remove('pods', pod);
  }

  /** Runs after each write that was stored. */
  written(_method: string, _path: string, _object: Item): void {}

  /** Wakes every watch. */
  changed(): void {
    for (const wake of this.#watchers) wake();
  }

  #locate(path: string) {
    const [, namespace, plural, name, eviction] = PATH.exec(decodeURIComponent(path)) ?? [];
    if (!plural) throw new Error(`The fake API does not know ${path}.`);
    const items = (this.objects[plural] ??= []).filter(
      ({ metadata }) => !namespace || metadata.namespace === namespace,
    );
    const find = (wanted: string) => items.find(({ metadata }) => metadata.name === wanted);
    return { namespace, plural, items, find, item: name && find(name), eviction };
  }

  async request(method: string, path: string, { body: given, query }: Item = {}): Promise<Item> {
    const body = given && JSON.parse(JSON.stringify(given));
    this.intercept(method, path, body);
    if (path === '/version') return { gitVersion: this.gitVersion };
    const { namespace, plural, find, item, eviction } = this.#locate(path);
    if (!item && (method !== 'POST' || eviction)) throw new ApiError(404, 'not found');
    if (method === 'GET') {
      const copy = structuredClone(item);
      return { ...copy, metadata: { ...copy.metadata, resourceVersion: versionOf(item) } };
    }

    const { resourceVersion, ...metadata } = body?.metadata ?? {};
    const expected = { resourceVersion, ...body?.preconditions };
    if (item && expected.resourceVersion && expected.resourceVersion !== versionOf(item))
      throw new ApiError(409, 'the object has been modified');
    if (item && expected.uid && expected.uid !== item.metadata.uid) throw new ApiError(409, 'the UID differs');

    let object = item;
    if (eviction) this.evict(item, body);
    else if (method === 'DELETE') this.remove(plural, item);
    else if (method === 'PATCH') merge(item, { ...body, metadata });
    else {
      if (method === 'POST' && find(metadata.name)) throw new ApiError(409, 'already exists');
      object = this.admit(plural, { ...body, metadata: { ...metadata, ...(namespace && { namespace }) } }, item);
      if (query?.dryRun) return object;
      const list = this.objects[plural]!;
      if (item) list[list.indexOf(item)] = object;
      else list.push(object);
    }
    this.written(method, path, object);
    if (plural !== 'leases') this.changed();
    return structuredClone(object);
  }

  async list(path: string, { query, keep }: Item = {}): Promise<Item[]> {
    this.intercept('GET', path);
    const items = structuredClone(this.#locate(path).items.filter((item) => isSelected(item, query)));
    return keep ? items.map((item) => keep(item)).filter((item) => item !== undefined) : items;
  }

  async text(path: string): Promise<string> {
    this.intercept('GET', path);
    return 'ok';
  }

  /** Sends no objects: an event only says that something has changed. */
  async watch(_path: string, _onEvent: unknown, { signal, onOpen }: Item = {}): Promise<void> {
    if (!onOpen) return;
    this.#watchers.add(onOpen);
    onOpen();
    await new Promise((resolve) => signal?.addEventListener('abort', resolve));
    this.#watchers.delete(onOpen);
  }

  exec(..._call: Item[]): Promise<Item> {
    throw new Error('No pod runs in the fake API.');
  }

  close(): void {}
}
