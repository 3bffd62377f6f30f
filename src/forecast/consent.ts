/** Which evictions need the user's consent, and whether it was given. */
import { type Agreed, type Consent, hasConsent, lastingName, uniqueConsent } from '../model/consent.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Settings } from '../settings/index.ts';
import { createFilter, isDaemonSetPod, type Loss } from './filters.ts';
import { isLive, ownerOf, workloadRef } from './owners.ts';

export type ConsentSettings = Pick<Settings, 'deleteEmptyDirData' | 'force'> & Agreed;

const hasFlag = (loss: Loss, settings: ConsentSettings): boolean =>
  loss === 'empty-dir' ? settings.deleteEmptyDirData : settings.force;

export const emptyDirsOf = (pod: Pod): string[] =>
  (pod.spec?.volumes ?? []).filter(({ emptyDir }) => emptyDir).map(({ name }) => name);

/** Consent names the workload, since its pods get new names. For emptyDir data it names each volume too. */
export function consentTo(kind: Loss | 'drain-blockers', pod: Pod): Consent[] {
  const consent = { kind, object: lastingName(workloadRef(pod)), ...(!ownerOf(pod) && { uid: pod.metadata.uid }) };
  return kind === 'empty-dir' ? emptyDirsOf(pod).map((name) => ({ ...consent, detail: `volume ${name}` })) : [consent];
}

export function isConsented(loss: Loss, pod: Pod, settings: ConsentSettings): boolean {
  const { consent } = settings;
  return hasFlag(loss, settings) && (!consent || consentTo(loss, pod).every((each) => hasConsent(consent, each)));
}

export const NOT_AGREED = 'and the plan that you agreed to does not list that';

const LOSSES: Record<Loss, [harm: string, flag: string]> = {
  'empty-dir': ['would lose its emptyDir data', '--delete-emptydir-data'],
  'no-controller': ['has no controller to recreate it', '--force'],
  'deleted-daemonset': ['belongs to a DaemonSet that no longer exists', '--force'],
};

/** For a loss without consent. Completes a sentence that begins with the pod. */
export function describeLoss(loss: Loss, settings?: ConsentSettings): string {
  const [harm, flag] = LOSSES[loss];
  return `${harm}, ${settings && hasFlag(loss, settings) ? NOT_AGREED : `which needs ${flag}`}`;
}

/** What replacing a pod would destroy. Unlike a drain, that includes the pods of DaemonSets. */
function replacementLosses({ daemonSets }: Resources): (pod: Pod) => Loss[] {
  const filter = createFilter(daemonSets);
  return (pod) => {
    const { stays, losses } = filter(pod);
    return stays && isDaemonSetPod(pod) && isLive(pod) && emptyDirsOf(pod).length > 0 ? ['empty-dir'] : losses;
  };
}

export function unconsentedLosses(resources: Resources, settings: ConsentSettings): (pod: Pod) => Loss[] {
  const lossesOf = replacementLosses(resources);
  return (pod) => lossesOf(pod).filter((loss) => !isConsented(loss, pod, settings));
}

/** What the user's flags accept when these pods are replaced. */
export function consentToReplace(pods: readonly Pod[], resources: Resources, settings: ConsentSettings): Consent[] {
  const lossesOf = replacementLosses(resources);
  return uniqueConsent(
    pods.flatMap((pod) => lossesOf(pod).flatMap((loss) => (hasFlag(loss, settings) ? consentTo(loss, pod) : []))),
  );
}
