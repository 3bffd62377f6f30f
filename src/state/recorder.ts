import { UpgradeError } from '../base/errors.ts';
import { listOf } from '../base/words.ts';
import { readVersions } from '../collect/versions.ts';
import type { Kube } from '../kube/kube.ts';
import { objects, objectsOnce, RETRY_SECONDS } from '../kube/objects.ts';
import { retrying } from '../kube/retry.ts';
import type { GateId } from '../model/gate.ts';
import type { Plan } from '../model/plan.ts';
import { type MeasuredPace, RUN_RECORD_FORMAT, type RecordedSettings, type RunRecord } from '../model/run-record.ts';
import type { Step } from '../model/stage.ts';
import { needsUpgrade, nodeVersionsOf } from '../cluster/node-versions.ts';
import { writeJournal } from './journal.ts';
import { deleteRecord, RUN_RECORD } from './record.ts';

/** Keeps the cluster's record of a run, and this machine's journal of it, up to date. */
export class Recorder {
  readonly #kube: Kube;
  #record: RunRecord;
  /** Stored with the next change to the record. */
  readonly pace: MeasuredPace;

  constructor(kube: Kube, { from, to }: Plan, earlier: RunRecord | undefined) {
    const fresh = {
      formatVersion: RUN_RECORD_FORMAT,
      from,
      startedAt: new Date().toISOString(),
      moved: false,
    } as const;
    this.#kube = kube;
    this.pace = { ...earlier?.pace };
    this.#record = { ...fresh, ...earlier, to, state: 'running', message: undefined, pace: this.pace };
  }

  async begin(settings: RecordedSettings): Promise<void> {
    await writeJournal({ server: this.#kube.server, to: this.#record.to, finished: false });
    await this.#update({ settings });
  }

  /** Until something has moved, each run's first gates replace the last ones. After that they are history. */
  async history(first?: GateId[]): Promise<GateId[] | undefined> {
    if (first && !this.#record.moved) await this.#update({ failedAtFirst: first });
    return this.#record.failedAtFirst;
  }

  async moving(): Promise<void> {
    if (!this.#record.moved) await this.#update({ moved: true });
  }

  /** Tries only once, since the API may be what failed. */
  async stopped(message: string): Promise<void> {
    await RUN_RECORD.write(objectsOnce(this.#kube), {
      ...this.#record,
      state: 'stopped',
      message: message.split('\n')[0],
    });
  }

  /** Reads the versions back, and returns the nodes that still lack the target. None that `steps` moved may be one. */
  async finished(steps: readonly Step[]): Promise<string[]> {
    const { to } = this.#record;
    const remaining = await this.#remaining();
    const moved = new Set(
      steps.filter((step) => step.restarts === 'kubelet' && step.hop === to).map(({ node }) => node),
    );
    const missed = remaining.filter((name) => moved.has(name));
    if (missed.length > 0)
      throw new UpgradeError(`Every step has run, yet ${to} does not show on ${listOf(missed)}; see: upgrade status`);
    if (remaining.length > 0) await this.#update({ state: 'partial' });
    else await deleteRecord(this.#kube);
    await writeJournal({ server: this.#kube.server, to: this.#record.to, finished: true });
    return remaining;
  }

  /** For a run that has stopped early with every node in service. Returns the nodes that still lack the target. */
  async paused(): Promise<string[]> {
    const remaining = await this.#remaining();
    // With no node left, a record that says "stopped" makes the next run do the last gates.
    await this.#update({ state: remaining.length > 0 ? 'partial' : 'stopped' });
    return remaining;
  }

  async #remaining(): Promise<string[]> {
    const nodeVersions = nodeVersionsOf(await retrying(() => readVersions(this.#kube), { seconds: RETRY_SECONDS }));
    return nodeVersions.filter((each) => needsUpgrade(each, this.#record.to)).map(({ name }) => name);
  }

  async #update(change: Partial<RunRecord>): Promise<void> {
    this.#record = { ...this.#record, ...change };
    await RUN_RECORD.write(objects({ kube: this.#kube }), this.#record);
  }
}
