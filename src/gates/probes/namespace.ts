import { hasStatus } from '../../kube/kube.ts';
import type { Objects } from '../../kube/objects.ts';
import { PROBE_LABEL, PROBE_NAMESPACE } from '../../model/marks.ts';
import { PROBE_POLICY } from '../../cluster/probe.ts';
import type { Settings } from '../../settings/index.ts';

/** A fault in the settings, which waiting cannot fix. */
export class CannotProbe extends Error {}

/** A namespace that is ready for probe pods. */
export interface ProbeNamespace {
  namespace: string;
  pullSecrets: string[];
  notes: string[];
}

/** A namespace can stay Terminating for a long time, or for ever, so another name is taken rather than waited for. */
async function ownNamespace(api: Objects, run: string): Promise<string> {
  const labels = { [PROBE_LABEL]: run, 'pod-security.kubernetes.io/enforce': 'restricted' };
  for (let attempt = 0; ; attempt++) {
    const name = attempt === 0 ? PROBE_NAMESPACE : `${PROBE_NAMESPACE}-${attempt}`;
    const existing = await api.get({ resource: 'namespaces', name });
    if (existing?.metadata.deletionTimestamp) continue;
    if (!existing) await api.create({ resource: 'namespaces' }, { metadata: { name, labels } });
    return name;
  }
}

/** A pod can use only the secrets of its own namespace, so any other is copied in. */
async function pullSecret(
  api: Objects,
  reference: string,
  index: number,
  namespace: string,
  run: string,
): Promise<string> {
  const [name = '', source = 'kube-system'] = reference.split('/').reverse();
  if (source === namespace) return name;
  const secret = await api.get({ resource: 'secrets', namespace: source, name });
  if (!secret) throw new CannotProbe(`the pull secret ${source}/${name} does not exist`);
  const metadata = { name: `probe-${run}-${index}`, labels: { [PROBE_LABEL]: run } };
  await api.create({ resource: 'secrets', namespace }, { metadata, type: secret.type, data: secret.data });
  return metadata.name;
}

// Even a new namespace may be given a default deny, by a policy engine or by the CNI's cluster-wide policy.
async function allowProbes(api: Objects, namespace: string, run: string): Promise<string[]> {
  const metadata = { name: `probe-${run}`, labels: { [PROBE_LABEL]: run } };
  try {
    await api.create({ resource: 'networkPolicies', namespace }, { metadata, spec: PROBE_POLICY });
    return [];
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    return [`The probes have no NetworkPolicy of their own, so a default deny would stop them: ${error.message}`];
  }
}

export async function prepareNamespace(api: Objects, settings: Settings, run: string): Promise<ProbeNamespace> {
  const namespace = settings.probeNamespace ?? (await ownNamespace(api, run));
  try {
    const notes = await allowProbes(api, namespace, run);
    const copies = settings.probePullSecrets.map((each, index) => pullSecret(api, each, index, namespace, run));
    return { namespace, pullSecrets: await Promise.all(copies), notes };
  } catch (error) {
    if (!settings.probeNamespace || !hasStatus(error, 404)) throw error;
    throw new CannotProbe(`the namespace ${namespace} does not exist; create it, or leave out --probe-namespace`);
  }
}
