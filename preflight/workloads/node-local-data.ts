import { unique } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count, listOf } from '../../src/base/words.ts';
import { ignoreValue } from '../../src/cluster/ignore.ts';
import { nameOf, nodeNamed } from '../../src/cluster/objects.ts';
import type { PodRisk } from '../../src/forecast/risks.ts';
import { Volumes } from '../../src/forecast/volumes.ts';
import type { Check, CheckContext } from '../check.ts';
import { aboutRisks, fatesWhere, ignoreFlag, objectsOf, type Risks, risksOf } from './fates.ts';

const HOSTNAME = 'kubernetes.io/hostname';
const MOST_COMMANDS = 4;

/** The data is where the pod runs now, even if an earlier drain would have moved the pod. */
function hostnameOf({ fate }: PodRisk, { snapshot }: CheckContext): string {
  const name = fate.pod.spec?.nodeName ?? '';
  return nodeNamed(snapshot, name)?.metadata.labels?.[HOSTNAME] ?? name;
}

/** A volume's node affinity can be set once and never changed. A template can name only one node for all its pods. */
function pinCommand(risk: PodRisk, all: Risks, context: CheckContext): string | undefined {
  const hostname = hostnameOf(risk, context);
  const sharesWith = (same: (other: PodRisk) => boolean): boolean =>
    all.some((other) => same(other) && other.fate.pod.spec?.nodeName !== risk.fate.pod.spec?.nodeName);
  const volume = risk.data?.volume;
  if (volume && !volume.spec?.nodeAffinity) {
    if (sharesWith(({ data }) => data?.volume === volume)) return undefined;
    const nodeSelectorTerms = [{ matchExpressions: [{ key: HOSTNAME, operator: 'In', values: [hostname] }] }];
    const patch = { spec: { nodeAffinity: { required: { nodeSelectorTerms } } } };
    return sh`  kubectl patch pv ${nameOf(volume)} --type merge -p ${JSON.stringify(patch)}`;
  }
  const [kind = '', namespace = '', name = ''] = risk.object.split('/');
  if (!['Deployment', 'StatefulSet'].includes(kind) || sharesWith(({ object }) => object === risk.object))
    return undefined;
  const patch = { spec: { template: { spec: { nodeSelector: { [HOSTNAME]: hostname } } } } };
  return sh`  kubectl -n ${namespace} patch ${kind.toLowerCase()} ${name} --type merge -p ${JSON.stringify(patch)}`;
}

function fixFor(risks: Risks, context: CheckContext): string {
  const commands = unique(risks.slice(0, MOST_COMMANDS * 4).flatMap((risk) => pinCommand(risk, risks, context) ?? []));
  const tied = risks.find(({ data }) => data?.volume && !data.volume.spec?.nodeAffinity);
  return lines(
    commands.length > 0
      ? 'Tie each to the node that has its data, so that it waits for that node (a patched workload restarts):'
      : 'Give each replica a PersistentVolume with node affinity, so that it waits for the node that has its data.',
    ...commands.slice(0, MOST_COMMANDS),
    commands.length > MOST_COMMANDS && 'The next plan gives the commands for the others.',
    tied &&
      `Then accept that it is down during its node's upgrade, with --ignore ${ignoreValue('drain-blockers', tied.object)}.`,
    `If the folder is the same on every node, or its contents are not needed, add ${ignoreFlag(risks)}.`,
  );
}

/** Every volume has access modes, so one without them was saved by a release that did not keep its kind either. */
function noteUnknownVolumes(context: CheckContext): void {
  const volumes = new Volumes(context.snapshot.resources);
  const unknown = fatesWhere(context, ({ movedTo, pod }) => movedTo && pod.spec?.volumes?.length)
    .flatMap(({ pod }) => volumes.claimedBy(pod))
    .flatMap((volume) => (volume && !volume.spec?.accessModes && !volume.spec?.hostPath ? [nameOf(volume)] : []));
  if (unknown.length > 0)
    context.missing(`the snapshot does not say where ${listOf(unique(unknown), 3)} keeps its data; take a new one`);
}

export const nodeLocalData: Check = {
  id: 'node-local-data',
  title: 'Data that would stay behind on a node',
  looksAt:
    "Each pod that a drain would move to another node, for a writable hostPath volume, or a hostPath or local PersistentVolume that does not tie it to one node. The node's own files, sockets and logs do not count.",
  why: 'The pod starts on its new node with an empty folder, and looks healthy. A database then serves as if it were new, and takes writes. It is a warning where the replicas of a Deployment run on several nodes already.',
  fix: 'Tie the volume or the workload to the node that has the data; the finding gives the command. If the folder is a shared mount, ignore the check for that workload.',
  needs: ['nodes', 'pods'],
  uses: ['persistentVolumes'],
  run(context) {
    noteUnknownVolumes(context);
    return aboutRisks(context, risksOf(context, 'data-left-behind'), (risks) => ({
      message: `${count(objectsOf(risks).length, 'workload')} would move to another node and leave data behind`,
      impact: 'The replacement starts with that folder empty, and looks healthy.',
      fix: fixFor(risks, context),
    }));
  },
};
