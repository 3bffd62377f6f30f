import type { Kube, Query } from '../../kube/kube.ts';
import type { LivePod, LiveWorkload } from '../objects.ts';
import { find, pathOf, selectorText, type Kind } from './paths.ts';

/** An API server whose etcd is away takes requests and never answers them. */
const READ_SECONDS = 10;
const LIST_SECONDS = 30;

/** The reads of one gate. Each has a time limit, and ends when the run is interrupted. */
export interface Reader {
  get<Item>(kind: Kind, namespace: string | undefined, name: string): Promise<Item | undefined>;
  list<Item>(kind: Kind, namespace?: string, query?: Query): Promise<Item[]>;
  text(path: string, query?: Query): Promise<string>;
}

export function createReader(kube: Kube, signal?: AbortSignal): Reader {
  return {
    get: (kind, namespace, name) => find(kube, pathOf(kind, namespace, name), { timeoutSeconds: READ_SECONDS, signal }),
    list: (kind, namespace, query) =>
      kube.list(pathOf(kind, namespace), { query, timeoutSeconds: LIST_SECONDS, signal }),
    text: (path, query) => kube.text(path, { query, timeoutSeconds: READ_SECONDS, signal }),
  };
}

export function podsOf(reader: Reader, workload: LiveWorkload): Promise<LivePod[]> {
  return reader.list('pods', workload.metadata.namespace, { labelSelector: selectorText(workload.spec?.selector) });
}
