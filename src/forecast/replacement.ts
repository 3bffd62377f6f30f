import type { Resources } from '../model/objects/catalog.ts';
import type { Pod } from '../model/objects/pod.ts';
import { type Consent, createFilter, isConsented, isDaemonSetPod, type Loss } from './filters.ts';
import { isLive } from './owners.ts';

/** What replacing a pod would destroy without the user's consent. Unlike a drain, that takes DaemonSets' pods too. */
export function unconsentedLosses({ daemonSets }: Resources, consent: Consent): (pod: Pod) => Loss[] {
  const filter = createFilter(daemonSets);
  return (pod) => {
    const { stays, losses } = filter(pod);
    const losesData = stays && isDaemonSetPod(pod) && isLive(pod) && pod.spec?.volumes?.some((each) => each.emptyDir);
    return (losesData ? ['empty-dir' as const] : losses).filter((loss) => !isConsented(loss, consent));
  };
}
