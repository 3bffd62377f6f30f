import { type ClusterRecord, recordIn } from '../base/format.ts';
import { type Objects, type Ref, systemConfigMap } from '../kube/objects.ts';

/** One record in the cluster, where a run from any machine finds it. The caller's `api` decides on retries. */
export class Store<Value> {
  readonly #record: ClusterRecord<Value>;
  readonly #ref: Ref<'configMaps'>;

  constructor(record: ClusterRecord<Value>) {
    this.#record = record;
    this.#ref = systemConfigMap(record.name);
  }

  async read(api: Objects): Promise<Value | undefined> {
    return recordIn(this.#record, await api.get(this.#ref));
  }

  async write(api: Objects, value: Value): Promise<void> {
    const { name, key } = this.#record;
    await api.update(this.#ref, () => ({ metadata: { name }, data: { [key]: JSON.stringify(value) } }));
  }

  remove(api: Objects): Promise<void> {
    return api.delete(this.#ref);
  }
}
