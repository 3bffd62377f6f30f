import { z } from 'zod';

const text = z.string();
const texts = z.array(text);
const textMap = z.record(text, text);
const listOf = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType => z.array(z.looseObject(shape));

/** The structure of a host's facts, as far as checks walk into it. Other fields pass as they are. */
export const savedHost = z
  .looseObject({
    interfaces: listOf({ name: text, addresses: texts }),
    routes: listOf({ destination: text }),
    nameservers: texts,
    cniConfigs: listOf({ file: text, plugins: texts }),
    binaries: textMap,
    configuredBy: text,
    backups: textMap,
    kubeletArgs: texts,
    staticPodImages: textMap,
    packages: z.looseObject({ manager: text, available: z.record(text, texts) }),
    maintenance: z.looseObject({
      problems: texts,
      updates: z.looseObject({ names: texts }).optional(),
      containerd: z.looseObject({ program: text, config: text, offers: texts }).nullish(),
      boot: z.looseObject({ hazards: listOf({ kind: text, detail: text }) }).optional(),
    }),
    manifests: listOf({ file: text }),
    certificates: listOf({ path: text, notAfter: text }),
    etcd: z.looseObject({ members: listOf({ name: text }), alarms: texts }),
    disks: listOf({ mount: text, uses: texts }),
    stagedVersions: texts,
    lastRehearsal: z.looseObject({ outcome: text, at: text, hops: texts }),
    images: z.record(text, z.looseObject({ state: text })),
  })
  .partial()
  .extend({ address: text });
