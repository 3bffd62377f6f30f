/** A move's three-way comparison, as findings. */
import { groupBy, unique } from '../../../src/base/collections.ts';
import { count } from '../../../src/base/words.ts';
import { isCrd, isTree } from '../../../src/cluster/calico/objects.ts';
import type { CalicoMove, Comparison, Conflict, Difference } from '../../../src/model/calico.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import type { Draft } from '../../check.ts';

const LONGEST_VALUE = 100;

/** Undefined for a map or an item, which may be long and may hold anything. */
function textOf(value: unknown): string | undefined {
  const plain = isTree(value) ? value.value : value;
  const words: unknown[] = Array.isArray(plain) ? plain : [plain];
  if (words.some((word) => word === undefined || typeof word === 'object')) return undefined;
  const text = words.join(' ').replace(/\s+/g, ' ');
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text || '""';
}

/** `calico-node: containers[calico-node].env[IP]`. */
function placeOf({ object, path }: Difference): string {
  const field = path
    .join('.')
    .replaceAll('.[', '[')
    .replace(/^(spec\.template\.spec|data)\./, '');
  return [object, field].filter(Boolean).join(' ');
}

/** An annotation is the user's own business. */
const valueAt = ({ path }: Difference, value: unknown): string | undefined =>
  path.includes('annotations') ? undefined : textOf(value);

function lineOf(difference: Difference): string {
  const { from, to } = difference;
  const [was, is] = [valueAt(difference, from), valueAt(difference, to)];
  if (from === undefined) return `+ ${placeOf(difference)}${is ? `: ${is}` : ''}`;
  if (to === undefined) return `- ${placeOf(difference)}${was ? `: ${was}` : ''}`;
  return `~ ${placeOf(difference)}${is ? `: ${was ? `${was} → ` : ''}${is}` : ''}`;
}

/** Images first, and each once. The many rules of a role share a line. */
function linesOf(differences: readonly Difference[]): string[] {
  const isImage = ({ path }: Difference): boolean => path.at(-1) === 'image';
  const isRule = ({ path }: Difference): boolean => path[0] === 'rules';
  const rules = groupBy(differences.filter(isRule), ({ object, to }) => `${to === undefined ? '-' : '+'} ${object}`);
  return [
    ...unique(differences.filter(isImage).map(({ from, to }) => `~ image ${String(from)} → ${String(to)}`)),
    ...differences.filter((each) => !isImage(each) && !isRule(each)).map(lineOf),
    ...[...rules].map(([lead, some]) => `${lead}: ${some.map(({ from, to }) => String(to ?? from)).join('; ')}`),
  ];
}

function conflictLine(conflict: Conflict): string {
  if (conflict.dropped) return `${placeOf(conflict)}: the release drops it, and your edits with it`;
  const side = (value: unknown): string => (value === undefined ? 'none' : (valueAt(conflict, value) ?? 'another'));
  return `${placeOf(conflict)}: keeps ${side(conflict.from)}; the release has ${side(conflict.to)}`;
}

export const whenOf = ({ hop, after }: CalicoMove, isAtTarget: boolean): string =>
  isAtTarget ? '' : `, ${after ? 'after' : 'before'} the hop to ${hop}`;

function crdLines({ manifests }: CalicoMove, { resources }: Snapshot): string[] {
  const present = new Set([...(resources.crds ?? []), ...(manifests?.base ?? [])].map(({ metadata }) => metadata.name));
  const crds = (manifests?.next ?? []).filter(isCrd).map(({ metadata }) => metadata.name);
  const added = crds.filter((name) => !present.has(name));
  return crds.length > 0
    ? [`~ ${count(crds.length, 'CRD')}${added.length > 0 ? `, of which new: ${added.join(', ')}` : ''}`]
    : [];
}

export const changeLines = (move: CalicoMove, { changes }: Comparison, snapshot: Snapshot): string[] => [
  ...linesOf(changes),
  ...crdLines(move, snapshot),
];

export function carriedEdits({ edits }: Comparison, file: string, from: string | undefined): Draft[] {
  const evidence = linesOf(edits);
  if (evidence.length === 0) return [];
  return [
    {
      severity: 'info',
      message: `${count(evidence.length, 'edit')} of yours to ${file} ${from} will be carried over`,
      evidence,
      fix: 'Nothing is needed. If you keep a copy of the manifest, renew it afterwards: applying the old one would downgrade Calico.',
    },
  ];
}

export function conflictsOf({ from, to, manifests }: CalicoMove, { conflicts }: Comparison, file: string): Draft[] {
  const evidence = conflicts.map(conflictLine);
  if (!manifests?.base) {
    return [
      {
        severity: 'warning',
        message: `Without ${file} of ${from}, your edits cannot be told from that release's own settings`,
        evidence,
        impact: `Every live value is kept, and what ${to} has beyond them is added, even if you once removed it.`,
        fix: `Read the difference with --verbose. From 3.24 on, a folder that also holds v${from}/${file} gives an exact comparison.`,
      },
    ];
  }
  if (evidence.length === 0) return [];
  return [
    {
      severity: 'warning',
      message: `Calico ${to} changes ${count(evidence.length, 'field')} that you have changed too`,
      evidence,
      impact: 'Your value stays, and may not suit the new release. If the gates fail, the old objects go back.',
      fix: "To have the release's value, edit the live object, before or after the move.",
    },
  ];
}

/** What a site sets. No release from 3.24 to 3.32 changes or drops one of these. */
const SITE_SETTING =
  /^data\.[^.]+$|^data\.cni_network_config\.plugins\.\[calico\]|\[calico-node\]\.env\.\[(IP6?|IP6?_\w+|CALICO_\w+|FELIX_\w+)\]/;

/** An edit that is in the old file too passes for that release's own, and the new file would undo it. */
export function lostSettings({ from, to }: CalicoMove, { changes }: Comparison, file: string): Draft[] {
  const lost = changes.filter((change) => change.from !== undefined && SITE_SETTING.test(change.path.join('.')));
  if (lost.length === 0) return [];
  return [
    {
      severity: 'blocker',
      message: `The move to Calico ${to} would change ${count(lost.length, 'setting')} of this network`,
      evidence: lost.map(lineOf),
      impact: `Calico's own releases leave these alone, so ${file} of ${from} may hold your edits, or the two files are of different flavours.`,
      fix: "Give Calico's unedited files with --calico-manifests; your edits are read from the cluster. If you mean the change, add --ignore calico-upgrade.",
    },
  ];
}
