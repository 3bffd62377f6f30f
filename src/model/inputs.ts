import { KINDS, groupOf, qualified } from './objects/kinds.ts';
import type { Input } from './snapshot.ts';

interface InputDescription {
  /** A plural noun that fits "the input has no …". */
  label: string;
  /** A command whose output `--from` reads. */
  collectWith: string;
}

const SNAPSHOT_COMMAND = 'upgrade snapshot cluster.json';

const LIVE_ONLY = {
  hosts: 'facts from the hosts',
  apiUses: 'records of API use',
  access: "reviews of the kubeconfig's permissions",
};

/** How to name an input that is missing, and how to get it. */
export function describeInput(input: Input): InputDescription {
  if (input === 'hosts' || input === 'apiUses' || input === 'access') {
    return { label: LIVE_ONLY[input], collectWith: SNAPSHOT_COMMAND };
  }
  const { kind, plural, apiVersions, namespaced, custom } = KINDS[input];
  const resource = custom ? qualified(plural, groupOf(apiVersions[0])) : plural;
  return {
    label: kind.endsWith('s') ? `${kind}es` : `${kind}s`,
    collectWith: `kubectl get ${resource}${namespaced ? ' -A' : ''} -o json`,
  };
}
