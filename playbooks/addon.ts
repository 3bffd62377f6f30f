import type { Addon, Install } from '../src/addons/contract.ts';
import { releaseUrl } from '../src/addons/route.ts';
import { digestOf } from '../src/base/digest.ts';
import { sh } from '../src/base/shell.ts';
import { findCni } from '../src/cluster/cni/agent.ts';
import { nameOf } from '../src/cluster/objects.ts';
import { type AddonMove, moveRecordName } from '../src/model/addon.ts';
import type { Workload } from '../src/model/objects/workloads.ts';
import type { Stage } from '../src/model/stage.ts';
import { type Hop, stage, type Task } from './step.ts';

const SECONDS_PER_AGENT = 30;
const APPLY = ['kubectl', 'apply', '--server-side', '--force-conflicts'];

/** A run does more than these commands, so a dry run shows the step's title, and only a runbook has them. */
const byHand = (...commands: string[]): Pick<Task, 'command' | 'guide'> => ({
  command: commands.join('\n'),
  guide: [],
});

/** The IDs of a move's steps name its release, and not its hop, so that a resumed move has the same. */
const prefixOf = ({ name }: Addon, release: string): string => `${name}-${release}`;

/** By hand, the edits go into a copy. Applying the release's own file would undo them. */
const editedCopy = ({ name }: Addon, release: string): string => `${name}-${release}-edited.yaml`;

const agentOf = ({ snapshot }: Hop): Workload | undefined => findCni(snapshot.resources.daemonSets ?? [])?.agent;

function awaitAgents(hop: Hop): string[] {
  const agent = agentOf(hop);
  return agent
    ? [sh`kubectl -n ${agent.metadata.namespace ?? 'kube-system'} rollout status ${`daemonset/${nameOf(agent)}`}`]
    : [];
}

/** What a run that has saved the objects still has to do. */
function afterSaving(addon: Addon, hop: Hop, release: string, digest?: string): Task[] {
  return [
    {
      name: 'permissions',
      title: `Grant what ${addon.title} ${release} needs`,
      why: 'A new pod that lacks a permission never turns Ready. Nothing is removed yet, since the old pods still run.',
      ...byHand(': by hand, the accounts and roles come with the next step'),
      action: { type: 'addon', addon: addon.name, part: 'grant' },
    },
    {
      name: 'roll',
      title: `Roll ${addon.title} ${release} out, under the gates`,
      why: 'An agent can be Ready and still drop traffic, so real traffic decides. If it fails, the old objects go back.',
      ...byHand(sh`${APPLY} -f ${editedCopy(addon, release)}`, ...awaitAgents(hop), 'upgrade verify'),
      action: { type: 'addon', addon: addon.name, part: 'roll' },
      installs: { name: addon.name, version: release, digest },
      expectedSeconds: SECONDS_PER_AGENT * (1 + (agentOf(hop)?.status?.desiredNumberScheduled ?? 0)),
    },
    {
      name: 'finish',
      title: `Remove the permissions that only the old ${addon.title} needed`,
      why: 'No old pod is left, so its permissions and the saved objects can go.',
      ...byHand(': by hand, the last step has done this'),
      action: { type: 'addon', addon: addon.name, part: 'finish' },
    },
  ];
}

export function moveAddon(addon: Addon, hop: Hop, install: Install, move: AddonMove): Stage[] {
  const crdFile = install.crdFile?.(move.to);
  const { from, to, manifests } = move;
  const copy = editedCopy(addon, to);
  const obtain = (file: string, name: string): string =>
    hop.settings[`${addon.name}Manifests`] === undefined
      ? sh`curl -fLo ${name} ${releaseUrl(addon, to, file)}`
      : sh`: ${`save ${file} of ${addon.title} ${to}, from --${addon.name}-manifests, as ${name}`}`;
  const crds = `${addon.name}-${to}-crds.yaml`;
  const tasks: Task[] = [
    {
      name: 'try',
      title: `Test the objects and images of ${addon.title} ${to}`,
      why: 'The API server validates each object without storing it, and each node pulls its images while the old agent still runs.',
      ifItFails: `${addon.title} has not been changed.`,
      ...byHand(
        obtain(install.file, `${addon.name}-${to}.yaml`),
        sh`: ${`make your edits to it again, and save it as ${copy}`}`,
        sh`${APPLY} --dry-run=server -f ${copy}`,
      ),
      action: { type: 'addon', addon: addon.name, part: 'try', manifests },
    },
    {
      name: 'crds',
      title: `Apply the CRDs of ${addon.title} ${to}`,
      why: 'The new agent waits until it can list every kind that it uses. The old one runs on with the new CRDs.',
      ...(crdFile
        ? byHand(obtain(crdFile, crds), sh`${APPLY} -f ${crds}`)
        : byHand(': by hand, the CRDs come with the rest of the file')),
      action: { type: 'addon', addon: addon.name, part: 'crds', manifests },
    },
    {
      name: 'save',
      title: `Save ${addon.title}'s objects, as they are and as they will be`,
      why: 'They are kept in the cluster, so that a run from any machine can finish the move or put them back.',
      ...byHand(sh`kubectl get --ignore-not-found -f ${copy} -o yaml >${`${addon.name}-${from}-saved.yaml`}`),
      action: { type: 'addon', addon: addon.name, part: 'save', manifests },
    },
    ...afterSaving(addon, hop, to, manifests && digestOf(manifests.next)),
  ];
  const title = `Upgrade ${addon.title} from ${from} to ${to}`;
  return stage(
    { name: prefixOf(addon, to), title, kind: 'addon', hop: hop.to, prefix: prefixOf(addon, to) },
    tasks.filter(({ name }) => addon.manifests.hasCrds || name !== 'crds'),
  );
}

/** An interrupted move comes first: half a rollout would fail the checks and the first gates. */
export function recoverAddon(addon: Addon, hop: Hop): Stage[] {
  const unfinished = hop.snapshot.addons?.[addon.name]?.unfinished;
  if (!unfinished) return [];
  const { from, to, back } = unfinished;
  const putBack: Task = {
    name: 'put-back',
    ifItFails: `To take over by hand, set the DaemonSet's updateStrategy back, and delete the ConfigMap kube-system/${moveRecordName(addon.name)}.`,
    title: `Put the objects of ${addon.title} ${from} back`,
    why: `${addon.title} ${to} failed, and the run ended before it had been undone.`,
    ...byHand(`: the old objects are in the ConfigMap kube-system/${moveRecordName(addon.name)}`, ...awaitAgents(hop)),
    action: { type: 'addon', addon: addon.name, part: 'put-back' },
  };
  const title = back ? `Finish putting ${addon.title} ${from} back` : `Finish the upgrade of ${addon.title} to ${to}`;
  const options = {
    name: `recover-${addon.name}`,
    title,
    kind: 'recover',
    hop: hop.to,
    prefix: prefixOf(addon, to),
  } as const;
  return stage(options, back ? [putBack] : afterSaving(addon, hop, to));
}
