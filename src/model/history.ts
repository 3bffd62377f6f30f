import { z } from 'zod';

export const HISTORY_FORMAT = 1;

const text = z.string();
const time = z.iso.datetime();
const outages = z.array(z.object({ from: time, seconds: z.number(), ongoing: z.boolean().optional() }));

/** Each maps a name, such as `kubelet` or `kubeadm.networking.podSubnet`, to what it was. */
const state = z.object({ versions: z.record(text, text), config: z.record(text, text) });

/** What `upgrade report` keeps of one run. It does not grow with the number of nodes. */
export const runSummary = z.object({
  formatVersion: z.literal(HISTORY_FORMAT),
  id: text,
  clusterId: text.optional(),
  by: text,
  command: text,
  purpose: z.enum(['upgrade', 'stage', 'fix', 'undo', 'rollback']),
  to: text,
  began: time,
  /** For a killed run, the last time that it was saved. */
  ended: time,
  /** Absent for a run that was killed, or is still going. */
  exitCode: z.number().optional(),
  message: text.optional(),
  before: state.optional(),
  after: state.optional(),
  ignored: z.array(z.object({ what: text, why: text })),
  stages: z.array(z.object({ title: text, hop: text, began: time, ended: time, failed: z.boolean() })),
  gates: z.record(
    text,
    z.object({ passed: z.number(), failed: z.number(), skipped: z.number(), failure: text.optional() }),
  ),
  evictions: z.number(),
  downtime: z.object({ api: outages, services: z.array(z.object({ service: text, outages })).optional() }).optional(),
});

export type RunSummary = z.infer<typeof runSummary>;
export type ClusterState = z.infer<typeof state>;

/** One upgrade, across all of its runs. */
export interface UpgradeHistory {
  to: string;
  /** Oldest first. */
  runs: RunSummary[];
  /** Why the record may be incomplete. */
  notes: string[];
}
