import { posix } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { unique } from '../../../base/collections.ts';
import { KUBE_COMPONENTS } from '../../../cluster/objects.ts';
import type { Manifest } from '../../../model/host-facts.ts';
import { parseMapping } from '../../../cluster/kubeadm/config.ts';
import { fieldsOf } from '../../../cluster/kubeadm/fields.ts';
import { digestOf, slowDigestOf } from '../../../base/digest.ts';
import { KEPT_PATCHES } from '../../../cluster/kubeadm/options.ts';
import { keepArgs } from '../../../cluster/harmless.ts';
import { REDACTED, redactValue } from '../../../base/redact.ts';
import { script } from '../../../base/script.ts';
import { filesOf, type Section } from '../section.ts';

const COMPONENTS = [...KUBE_COMPONENTS, 'etcd'];

const text = z.coerce.string();
const list = <Item extends z.ZodType>(item: Item): z.ZodCatch<z.ZodArray<Item>> => z.array(item).catch([]);
const container = z.object({
  name: text,
  image: text,
  command: list(text),
  args: list(text),
  env: list(z.object({ name: text, value: text.optional() })),
  volumeMounts: list(z.object({ name: text, mountPath: text, readOnly: z.boolean().optional().catch(undefined) })),
  resources: z.record(text, z.record(text, text)).catch({}),
});
const staticPod = z.object({
  kind: z.literal('Pod'),
  metadata: z.object({ name: text }),
  spec: z.object({
    containers: list(container),
    initContainers: list(container),
    volumes: list(z.object({ name: text, hostPath: z.object({ path: text, type: z.string().nullish() }).optional() })),
  }),
});

/** What a Manifest describes in fields of its own, and what is not a setting. */
const DESCRIBED =
  /^(apiVersion|kind|status|metadata\.(name|namespace|creationTimestamp)|spec\.(volumes|initContainers|containers\[[^\]]*\]\.(image|command|args|env|resources|volumeMounts\[[^\]]*\]\.(mountPath|readOnly))))$/;
const TUNING_VARIABLES =
  /^(GO(GC|MEMLIMIT|MAXPROCS|DEBUG)|TZ|SSL_CERT_(FILE|DIR)|(ETCD|KUBE)_\w+_(BYTES|INTERVAL|TIMEOUT|ARCH))$/;
const API_REFERENCE =
  /\.(serviceAccountName|(secret|configMap)(Key)?Ref|imagePullSecrets|resourceClaims|volumes\[[^\]]*\]\.(secret|configMap|persistentVolumeClaim|csi|ephemeral)|serviceAccountToken)\b/;

/** The fields by which a pod names objects of the API, which a static pod may not do. */
function apiReferences(pod: unknown): string[] | undefined {
  // A reference may be no more than a name, which `fieldsOf` moves into the path.
  const named = JSON.parse(JSON.stringify(pod).replaceAll('"name":', '"named":')) as unknown;
  const found = Object.keys(fieldsOf(named, /^metadata$/)).flatMap((path) => API_REFERENCE.exec(path)?.[1] ?? []);
  return found.length > 0 ? unique(found.map((field) => field.replace(/\[.*\]/, ''))) : undefined;
}

export function parseManifest(file: string, content: string): Manifest {
  const whole = parseMapping(content);
  const pod = staticPod.safeParse(whole).data;
  if (!pod) return { file };
  const { name } = pod.metadata;
  const { containers, initContainers, volumes } = pod.spec;
  const main = containers.find((each) => each.name === name) ?? containers[0];
  if (!main || !COMPONENTS.includes(name) || file !== `${name}.yaml`)
    return { file, name, image: main?.image, apiReferences: apiReferences(whole) };

  const mounts = main.volumeMounts.map(({ name, mountPath, readOnly }) => {
    const source = volumes.find((volume) => volume.name === name)?.hostPath;
    return { name, hostPath: source?.path ?? '', mountPath, readOnly, pathType: source?.type || undefined };
  });
  const resources = Object.entries(main.resources).flatMap(([kind, amounts]) =>
    Object.entries(amounts).map(([resource, amount]) => [`${kind}.${resource}`, amount]),
  );
  const tuning = main.env.filter(({ name }) => TUNING_VARIABLES.test(name));
  return {
    file,
    name,
    image: main.image,
    args: keepArgs([...main.command, ...main.args].slice(1)),
    envNames: main.env.map((variable) => variable.name),
    envValues: tuning.length > 0 ? Object.fromEntries(tuning.map(({ name, value = '' }) => [name, value])) : undefined,
    mounts,
    resources: Object.fromEntries(resources),
    otherContainers: [...initContainers, ...containers].filter((each) => each !== main).map((each) => each.name),
    otherFields: fieldsOf(whole, DESCRIBED),
    apiReferences: apiReferences(whole),
  };
}

export const manifests: Section = {
  name: 'the static pod manifests',
  script: script('collect/manifests'),
  parse(output) {
    const manifests = [...filesOf(output)].map(([path, content]) => parseManifest(posix.basename(path), content));
    const own = manifests.filter(({ args }) => args !== undefined);
    return { manifests, staticPodImages: Object.fromEntries(own.map(({ name, image }) => [name, image])) };
  },
};

/** The field names and flag names in a patch, and as `key=value` the values that can hold no secret. */
function namesIn(value: unknown, key = 'value'): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => namesIn(item));
  if (value && typeof value === 'object') {
    return Object.entries(value).flatMap(([name, inner]) => [name, ...namesIn(inner, name)]);
  }
  const text = String(value);
  if (key === 'path') return text.split('/').filter(Boolean);
  const [flag] = /^--[\w-]+/.exec(text) ?? [];
  if (flag) return [flag, ...keepArgs(text.startsWith(`${flag}=`) ? [text] : [])];
  const isPlain = ['name', 'mountPath'].includes(key) || /^(true|false|[\d.]+([%m]|[KMGT]i?)?)$/.test(text);
  return isPlain && key !== 'value' ? [`${key}=${redactValue(key, text)}`] : [];
}

/** Reads the user's folder, or without one the folder that `fix` writes to. */
export function patches(folder: string | undefined): Section {
  return {
    name: 'the kubeadm patches',
    script: script('collect/patches', { FOLDER: folder || KEPT_PATCHES }),
    parse(output) {
      if (output === 'missing') return folder ? { patches: 'missing' } : {};
      const named: Record<string, string[]> = {};
      for (const [path, content] of filesOf(output)) {
        const targets = [...COMPONENTS, 'kubeletconfiguration', 'corednsdeployment', 'kubeproxydaemonset'];
        const target = targets.find((each) => posix.basename(path).startsWith(each));
        const names = parseAllDocuments(content).flatMap((document) => namesIn(document.toJS()));
        if (target) named[target] = unique([...(named[target] ?? []), posix.basename(path), ...names]);
      }
      const mayHoldSecret = Object.values(named)
        .flat()
        .some((name) => name === 'env' || name.includes(REDACTED));
      const patchesDigest = mayHoldSecret ? slowDigestOf(output, 'patches') : digestOf(output);
      return { patches: named, patchesDigest, hasKeptPatches: folder ? undefined : true };
    },
  };
}
