/** The actions of a move of Calico. Each can be repeated. */
import { UpgradeError } from '../../base/errors.ts';
import { carry } from '../../cluster/calico/carry.ts';
import { counterpart, isCrd, isPermission, withoutDefaults } from '../../cluster/calico/objects.ts';
import { fieldAt, withField } from '../../cluster/changes.ts';
import { conditionOf } from '../../cluster/objects.ts';
import { objects, objectsOnce, readLiveCopies } from '../../kube/objects.ts';
import { waitFor } from '../../kube/wait.ts';
import { CALICO_RECORD, type Manifests } from '../../model/calico.ts';
import type { NewObject } from '../../model/remedy.ts';
import { SAVED_MOVE, type SavedMove } from '../../state/calico.ts';
import type { StepContext } from '../context.ts';
import { pullImages } from './pull.ts';
import { putBack, roll } from './roll.ts';
import { write, writeAll, writeCrd } from './write.ts';

const LAST_APPLIED = ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'];

interface WithManifests {
  manifests?: Manifests;
}

function manifestsOf({ manifests }: WithManifests): Manifests {
  if (!manifests) throw new UpgradeError("Calico's manifests were not read; see: upgrade plan --with calico");
  return manifests;
}

/** The user's next `kubectl apply` removes only what this annotation names, so it must learn of the new release too. */
function withLastApplied(object: NewObject, manifests: Manifests): NewObject {
  try {
    const applied = JSON.parse(String(fieldAt(object, LAST_APPLIED))) as NewObject;
    const carried = counterpart(object, carry(manifests, [applied]));
    return carried ? (withField(object, LAST_APPLIED, JSON.stringify(carried)) as NewObject) : object;
  } catch {
    return object;
  }
}

/** The plan saw these objects without their secrets, and some time ago, so they are read and merged afresh. */
async function moveOf(action: WithManifests, { kube }: StepContext): Promise<SavedMove> {
  const manifests = manifestsOf(action);
  const named = manifests.next.filter((each) => !isCrd(each));
  const before = (await readLiveCopies(objects({ kube }), named)).map(withoutDefaults);
  const after = carry(manifests, before).map((each) => withLastApplied(each, manifests));
  return { formatVersion: 1, from: manifests.from, to: manifests.to, back: false, before, after };
}

async function savedMove({ kube }: StepContext): Promise<SavedMove> {
  const move = await SAVED_MOVE.read(objects({ kube }));
  if (!move)
    throw new UpgradeError(`The ConfigMap kube-system/${CALICO_RECORD}, with Calico's saved objects, is gone.`);
  return move;
}

export const CALICO_ACTIONS = {
  async 'calico-try'(action: WithManifests, context: StepContext): Promise<void> {
    const { before, after } = await moveOf(action, context);
    for (const crd of manifestsOf(action).next.filter(isCrd)) await writeCrd(context.kube, crd, 'All');
    for (const object of after) await write(context.kube, object, () => object, 'All');
    await pullImages(before, after, context);
  },

  async 'calico-crds'(action: WithManifests, { kube, settings, signal, onWait }: StepContext): Promise<void> {
    const crds = manifestsOf(action).next.filter(isCrd);
    for (const crd of crds) await writeCrd(kube, crd);
    for (const crd of crds) {
      const poll = async (): Promise<string | undefined> =>
        conditionOf((await objectsOnce(kube).get({ resource: 'crds', name: crd.metadata.name })) ?? {}, 'Established')
          ?.status === 'True'
          ? undefined
          : `the CRD ${crd.metadata.name} is not served yet`;
      await waitFor(poll, { seconds: settings.gateTimeoutSeconds, signal, onWait });
    }
  },

  async 'calico-save'(action: WithManifests, context: StepContext): Promise<void> {
    const move = await moveOf(action, context);
    await SAVED_MOVE.write(objects({ kube: context.kube }), move);
  },

  async 'calico-grant'(_: unknown, context: StepContext): Promise<void> {
    await writeAll(context.kube, (await savedMove(context)).after.filter(isPermission), []);
  },

  'calico-roll': async (_: unknown, context: StepContext): Promise<void> => roll(await savedMove(context), context),

  async 'calico-put-back'(_: unknown, context: StepContext): Promise<void> {
    for (const message of await putBack(await savedMove(context), context))
      context.emit({ type: 'notice', level: 'warning', message });
  },

  async 'calico-finish'(_: unknown, context: StepContext): Promise<void> {
    const { to, before, after } = await savedMove(context);
    await writeAll(context.kube, after.filter(isPermission), before);
    await SAVED_MOVE.remove(objects({ kube: context.kube }));
    context.emit({
      type: 'notice',
      level: 'info',
      message: `Calico now runs ${to}. If you use calicoctl, replace it too.`,
    });
  },
};
