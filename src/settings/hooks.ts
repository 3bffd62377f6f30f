import { z } from 'zod';
import { lines, sh } from '../base/shell.ts';
import type { ValueType } from './row.ts';
import { filled, writtenDuration } from './types.ts';

export const HOOK_POINTS = ['beforeRun', 'afterRun', 'beforeNode', 'afterNode', 'beforeDrain', 'afterDrain'] as const;
export type HookPoint = (typeof HOOK_POINTS)[number];

export interface Hook {
  name?: string;
  run: string;
  /** `node` is the node concerned; for a hook of the whole run, the first control plane. */
  on: 'local' | 'node';
  timeoutSeconds: number;
}

const hook = (folder: string): z.ZodType<Hook> =>
  z
    .strictObject({
      name: filled.optional().describe('Shown in the plan.'),
      run: filled.describe('A bash script. If it fails, the run stops.'),
      on: z.enum(['local', 'node']).default('local').describe("Here, in this file's folder, or as root on the node."),
      timeout: writtenDuration.prefault('10m'),
    })
    .transform(({ name, run, on, timeout }) => ({
      ...(name && { name }),
      run: on === 'local' ? lines(sh`cd ${folder}`, run) : run,
      on,
      timeoutSeconds: timeout,
    }));

export const hooks: ValueType<Partial<Record<HookPoint, Hook[]>>> = {
  stored: z.never(),
  show: (all) => Object.keys(all).join(),
  written: ({ folder }) =>
    z
      .strictObject(Object.fromEntries(HOOK_POINTS.map((point) => [point, z.array(hook(folder)).nullish()])))
      .transform((all) => Object.fromEntries(Object.entries(all).filter(([, list]) => list?.length)))
      .nullable(),
};
