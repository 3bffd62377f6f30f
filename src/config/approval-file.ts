import { writeFile } from 'node:fs/promises';
import { z } from 'zod';
import { messageOf, UsageError } from '../base/errors.ts';
import { type Approval, APPROVAL_FORMAT, APPROVAL_KIND, DIGESTED_SETTINGS } from '../model/approval.ts';
import { savedSettingsSchema } from '../settings/stored.ts';
import { displayName, readTextFile } from '../system/decode.ts';

const [text, texts, yesOrNo] = [z.string(), z.array(z.string()), z.boolean()];
const release = z.string().regex(/^1\.\d+(\.\d+)?$/);

const schema: z.ZodType<Approval> = z.object({
  kind: z.literal(APPROVAL_KIND),
  formatVersion: z.literal(APPROVAL_FORMAT),
  cluster: z.object({
    id: text.optional(),
    context: text.optional(),
    server: text.optional(),
    host: text.optional(),
    time: text,
    offline: yesOrNo.optional(),
  }),
  from: text,
  to: release,
  hops: z.array(release),
  nodes: texts.optional(),
  selector: text.optional(),
  settings: savedSettingsSchema(),
  fromFlags: texts,
  digests: z.partialRecord(z.enum(DIGESTED_SETTINGS), text),
  ignoredBlockers: texts,
  steps: z.array(z.object({ id: text, node: text.optional(), title: text, commands: texts })),
});

export async function readApproval(path: string): Promise<Approval> {
  const [name, content] = [displayName(path), await readTextFile(path)];
  const notAPlan = (why: string): UsageError =>
    new UsageError(`${name} is not a plan that "upgrade plan --save" wrote: ${why}.`);
  let data: Partial<Record<'kind' | 'formatVersion', unknown>> | null;
  try {
    data = JSON.parse(content) as typeof data;
  } catch {
    throw notAPlan('it is not whole JSON');
  }
  if (data?.kind !== APPROVAL_KIND) throw notAPlan('it is JSON of another kind');
  if (Number(data.formatVersion) > APPROVAL_FORMAT) {
    throw new UsageError(
      `${name} is in format ${Number(data.formatVersion)}, and this release reads ${APPROVAL_FORMAT}. Install a newer one.`,
    );
  }
  const { data: approval, error } = schema.safeParse(data);
  if (approval) return approval;
  throw notAPlan(error.issues.map(({ path: at, message }) => `${at.join('.')}: ${message}`)[0] ?? '');
}

export async function writeApproval(path: string, approval: Approval): Promise<void> {
  await writeFile(path, `${JSON.stringify(approval, undefined, 2)}\n`).catch((error: unknown) => {
    throw new UsageError(`The plan cannot be saved to ${path}: ${messageOf(error)}.`);
  });
}
