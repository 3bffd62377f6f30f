import { keyOf, nameOf } from '../../cluster/objects.ts';
import { unique } from '../../base/collections.ts';
import { type Objects, pathOf } from '../../kube/objects.ts';
import type { Diagnosis } from '../../model/gate.ts';
import { redactText } from '../../base/redact.ts';
import { isServing, nodeOf } from '../../cluster/pod-state.ts';
import type { LivePod } from '../../model/objects/live.ts';

export type Quote = Diagnosis['quotes'][number];

const LINES_EACH = 2;
const LONGEST_LINE = 400;
const TELLING =
  /forbidden|unauthorized|denied|refused|time[ds]? ?out|unreachable|not ready|not established|fail|error|fatal|panic/i;
const ROUTINE = /\[INFO\]|level=info|^I\d{4} /;

/** The last few lines of a log that tell of trouble, leaving out those that differ only in their numbers. */
export function tellingLines(log: string): string[] {
  const telling = log
    .split('\n')
    .filter((line) => TELLING.test(line) && (!ROUTINE.test(line) || /forbidden/i.test(line)));
  const distinct = new Map(telling.map((line) => [line.replace(/\d+/g, ''), line.trim()]));
  return [...distinct.values()].slice(-LINES_EACH);
}

export const quoteOf = (source: string, text: string): Quote => ({
  source,
  text: redactText(text).slice(0, LONGEST_LINE),
});

export async function warnings(reader: Objects, pod: LivePod): Promise<Quote[]> {
  const fieldSelector = `involvedObject.uid=${pod.metadata.uid},type=Warning`;
  const events = await reader.list('events', { namespace: pod.metadata.namespace, fieldSelector });
  const texts = unique(events.map(({ reason, message }) => `${reason}: ${message?.trim()}`));
  return texts.slice(-LINES_EACH).map((text) => quoteOf(`event of ${keyOf(pod)} on ${nodeOf(pod)}`, text));
}

async function logLines(reader: Objects, pod: LivePod): Promise<Quote[]> {
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const container =
    [...initContainerStatuses, ...containerStatuses].find(({ ready }) => !ready) ?? containerStatuses[0];
  const path = `${pathOf({ resource: 'pods', namespace: pod.metadata.namespace, name: nameOf(pod) })}/log`;
  const read = async (previous: boolean): Promise<string[]> =>
    tellingLines(await reader.text(path, { container: container?.name, tailLines: 200, previous, sinceSeconds: 900 }));

  const current = await read(false).catch(() => []);
  // A container that has only just restarted has not yet said what killed it.
  const found = current.length === 0 && container?.restartCount && !container.ready ? await read(true) : current;
  return found.map((line) => quoteOf(`log of ${keyOf(pod)} on ${nodeOf(pod)}`, line));
}

/** Whatever can be read. The gate has failed already, and an error here must not hide that. */
export async function quotesOf(reader: Objects, pod: LivePod): Promise<Quote[]> {
  const found = await Promise.allSettled([logLines(reader, pod), isServing(pod) ? [] : warnings(reader, pod)]);
  return found.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
}
