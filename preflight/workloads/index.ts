import type { Check } from '../check.ts';
import { drainBlockers } from './drain-blockers.ts';
import { drainCapacity } from './drain-capacity.ts';
import { nodeHealth } from './node-health.ts';
import { pdbBlockers } from './pdb-blockers.ts';
import { webhookDeadlock } from './webhook-deadlock.ts';

export const workloadChecks: Check[] = [nodeHealth, pdbBlockers, drainBlockers, drainCapacity, webhookDeadlock];
