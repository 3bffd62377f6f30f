import { sh } from '../src/base/shell.ts';
import { findCni } from '../src/cluster/cni/agent.ts';
import { releaseUrl } from '../src/cluster/calico/source.ts';
import { nameOf } from '../src/cluster/objects.ts';
import type { Approval } from '../src/model/approval.ts';
import { CALICO_RECORD, type CalicoInstall, type CalicoMove } from '../src/model/calico.ts';
import type { Workload } from '../src/model/objects/workloads.ts';
import type { Stage } from '../src/model/stage.ts';
import { type Hop, stage, type Task } from './step.ts';

const NOTHING_CHANGED = 'Calico has not been changed.';
const SECONDS_AN_AGENT = 30;
const APPLY = ['kubectl', 'apply', '--server-side', '--force-conflicts'];

/** A run does more than these commands, so a dry run shows the step's title, and only a runbook has them. */
const byHand = (...commands: string[]): Pick<Task, 'command' | 'guide'> => ({
  command: commands.join('\n'),
  guide: [],
});

/** The IDs of a move's steps name its release, and not its hop, so that a resumed move has the same. */
const prefixOf = (release: string): string => `calico-${release}`;

export const approvedReleases = ({ steps }: Approval): string[] =>
  steps.flatMap(({ id }) => /^calico-([\d.]+)\/roll$/.exec(id)?.[1] ?? []);

/** By hand, the edits go into a copy. Applying the release's own file would undo them. */
const editedCopy = (release: string): string => `calico-${release}-edited.yaml`;

const agentOf = ({ snapshot }: Hop): Workload | undefined => findCni(snapshot.resources.daemonSets ?? [])?.agent;

function awaitAgents(hop: Hop): string[] {
  const agent = agentOf(hop);
  return agent
    ? [sh`kubectl -n ${agent.metadata.namespace ?? 'kube-system'} rollout status ${`daemonset/${nameOf(agent)}`}`]
    : [];
}

/** What a run that has saved the objects still has to do. */
function fromTheRecord(hop: Hop, release: string): Task[] {
  return [
    {
      name: 'permissions',
      title: `Grant what Calico ${release} needs`,
      why: 'A new pod that lacks a permission never turns Ready. Nothing is taken away yet, since the old pods still run.',
      ...byHand(': by hand, the accounts and roles come with the next step'),
      action: { type: 'calico-grant' },
    },
    {
      name: 'roll',
      title: `Roll Calico ${release} out, under the gates`,
      why: 'An agent can be Ready and still drop traffic, so real traffic decides. If it fails, the old objects go back.',
      ...byHand(sh`${APPLY} -f ${editedCopy(release)}`, ...awaitAgents(hop), 'upgrade verify'),
      action: { type: 'calico-roll' },
      expectedSeconds: SECONDS_AN_AGENT * (1 + (agentOf(hop)?.status?.desiredNumberScheduled ?? 0)),
    },
    {
      name: 'finish',
      title: 'Take away what only the old Calico needed',
      why: 'No old pod is left, so its permissions and the saved objects can go.',
      ...byHand(': by hand, the last step has done this'),
      action: { type: 'calico-finish' },
    },
  ];
}

export function moveCalico(hop: Hop, install: CalicoInstall, move: CalicoMove, crdFile?: string): Stage[] {
  const { from, to, manifests } = move;
  const copy = editedCopy(to);
  const obtain = (file: string, name: string): string =>
    hop.settings.calicoManifests === undefined
      ? sh`curl -fLo ${name} ${releaseUrl(undefined, to, file)}`
      : sh`: ${`save ${file} of Calico ${to}, from --calico-manifests, as ${name}`}`;
  const crds = `calico-${to}-crds.yaml`;
  const tasks: Task[] = [
    {
      name: 'try',
      title: `Try the objects and images of Calico ${to}`,
      why: 'The API server judges each object without storing it, and each node pulls its images while the old agent still runs.',
      ifItFails: NOTHING_CHANGED,
      ...byHand(
        obtain(install.file, `calico-${to}.yaml`),
        sh`: ${`make your edits to it again, and save it as ${copy}`}`,
        sh`${APPLY} --dry-run=server -f ${copy}`,
      ),
      action: { type: 'calico-try', manifests },
    },
    {
      name: 'crds',
      title: `Apply the CRDs of Calico ${to}`,
      why: 'The new agent waits until it can list every kind that it uses. The old one runs on with the new CRDs.',
      ...(crdFile
        ? byHand(obtain(crdFile, crds), sh`${APPLY} -f ${crds}`)
        : byHand(': by hand, the CRDs come with the rest of the file')),
      action: { type: 'calico-crds', manifests },
    },
    {
      name: 'save',
      title: "Save Calico's objects, as they are and as they will be",
      why: 'They are kept in the cluster, so that a run from any machine can finish the move or put them back.',
      ...byHand(sh`kubectl get --ignore-not-found -f ${copy} -o yaml >${`calico-${from}-saved.yaml`}`),
      action: { type: 'calico-save', manifests },
    },
    ...fromTheRecord(hop, to),
  ];
  const title = `Upgrade ${install.by === 'operator' ? "Calico's operator, and so Calico," : 'Calico'} from ${from} to ${to}`;
  return stage({ name: prefixOf(to), title, kind: 'calico', hop: hop.to, prefix: prefixOf(to) }, tasks);
}

/** A move that was cut short comes before all else: half a rollout would fail the checks and the first gates. */
export function recoverCalico(hop: Hop): Stage[] {
  const unfinished = hop.snapshot.calico?.unfinished;
  if (!unfinished) return [];
  const { from, to, back } = unfinished;
  const putBack: Task = {
    name: 'put-back',
    ifItFails: `To take over by hand, set the DaemonSet's updateStrategy back, and delete the ConfigMap kube-system/${CALICO_RECORD}.`,
    title: `Put the objects of Calico ${from} back`,
    why: `Calico ${to} failed, and the run ended before it had been undone.`,
    ...byHand(`: the old objects are in the ConfigMap kube-system/${CALICO_RECORD}`, ...awaitAgents(hop)),
    action: { type: 'calico-put-back' },
  };
  const title = back ? `Finish putting Calico ${from} back` : `Finish Calico's move to ${to}`;
  const options = { name: 'recover-calico', title, kind: 'recover', hop: hop.to, prefix: prefixOf(to) } as const;
  return stage(options, back ? [putBack] : fromTheRecord(hop, to));
}
