import { unique } from '../../../src/base/collections.ts';
import { isSameValue, withoutDigests } from '../../../src/cluster/harmless.ts';
import { fieldsOf, ruleFields, type Fields } from './fields.ts';

const LONGEST_VALUE = 80;

function show(value: string | undefined): string {
  if (value === undefined) return 'unset';
  const text = withoutDigests(value).trim();
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
}

/** Of a file held in a ConfigMap, only the first line that differs is shown. */
function describe(wanted: string | undefined, live: string | undefined): string {
  const [wantedLines, liveLines] = [wanted?.split('\n') ?? [], live?.split('\n') ?? []];
  const longest = wantedLines.length > liveLines.length ? wantedLines : liveLines;
  const index = longest.findIndex((_line, at) => !isSameValue(wantedLines[at], liveLines[at]));
  const where = longest.length > 1 ? `line ${index + 1}, ` : '';
  const [left, right] = [show(wantedLines[index]), show(liveLines[index])];
  return where + (left === right ? 'differs in a part that is not shown' : `manifest: ${left}; cluster: ${right}`);
}

/** Lines of `path<tab>manifest: …; cluster: …`. An item that only one side has is one line, not one for each field. */
export function differences(kind: string, wantedObject: object, liveObject: object): string[] {
  // The rules of an aggregated role are filled in by the cluster.
  if ('aggregationRule' in wantedObject) return [];
  const read = (object: object): Fields => (kind.endsWith('Role') ? ruleFields(object) : fieldsOf(kind, object));
  const [wanted, live] = [read(wantedObject), read(liveObject)];
  const changed = unique([...wanted.keys(), ...live.keys()]).filter(
    (path) => !isSameValue(wanted.get(path), live.get(path)),
  );
  const items = changed.filter((path) => path.endsWith(']'));
  return changed
    .filter((path) => !items.some((item) => path.startsWith(`${item}.`)))
    .map((path) => `${path.replace('spec.template.spec.', '')}\t${describe(wanted.get(path), live.get(path))}`);
}
