import { clusterRunner } from '../../../src/actions/index.ts';
import type { Plan } from '../../../src/model/plan.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { stepsOf } from '../../../src/model/stage.ts';
import { withAddons } from '../../../src/operations/survey-addons.ts';
import { makePlan } from '../../../src/plan/plan.ts';
import { snapshot } from '../../support/index.ts';
import { applied, NODES } from '../network/support.ts';
import { FakeApi } from './fake-api.ts';
import { type Item, NEW, OLD, release, releasesFolder } from './support.ts';

/** A cluster with Calico on a stand-in API, to plan for and to run Calico's steps on. The gates are stand-ins too. */
export class Site {
  readonly api: FakeApi;
  readonly events: Item[] = [];
  /** Each round of gates: the nodes in focus, and how many agents were new. */
  readonly gated: string[] = [];
  settings: Item;
  version = '1.32.3';
  kernel = '6.1.0';
  stop = new AbortController();
  trafficFlows: () => boolean = () => true;

  constructor(objects: Item[] = release(OLD), settings: Item = {}, nodes = NODES) {
    this.api = new FakeApi(objects, nodes);
    const calicoManifests = settings.calicoManifests ?? releasesFolder(OLD, NEW);
    this.settings = {
      ...DEFAULT_SETTINGS,
      gateTimeoutSeconds: 0,
      with: { calico: true },
      ...settings,
      calicoManifests,
    };
  }

  async plan(more: Item = {}, { offline = false } = {}): Promise<Plan> {
    const { daemonSets, deployments, configMaps, crds, installations, budgets, ipPools, felixConfigurations } = applied(
      this.api.everything,
    );
    const read = snapshot({
      version: this.version,
      add: { daemonSets, deployments, configMaps, crds, installations, budgets, ipPools, felixConfigurations },
    });
    for (const { status } of read.resources.nodes!) status!.nodeInfo!.kernelVersion = this.kernel;
    const request = { to: this.version, settings: { ...this.settings }, ...more };
    return makePlan(await withAddons(read, request, offline ? undefined : (this.api as never)), request);
  }

  async findings(more: Item = {}): Promise<Item[]> {
    return (await this.plan(more)).findings.filter(({ check }) => check === 'calico-upgrade');
  }

  async run(): Promise<void> {
    const cluster = async (gates: string[], { focus }: Item) => {
      this.gated.push(`${focus} ${Object.values(this.api.versions()).filter((each) => each === NEW).length}`.trim());
      const flows = this.trafficFlows();
      return gates.map((gate) => ({ gate, status: gate === 'pod-network' && !flows ? 'failed' : 'passed' }));
    };
    const runner = clusterRunner({
      ...{ kube: this.api, settings: this.settings, signal: this.stop.signal, outOfService: new Set() },
      gates: async () => ({ cluster }),
      emit: (event: Item) => this.events.push(event),
    } as never);
    const { stages } = await this.plan();
    for (const step of stepsOf(stages.filter(({ kind }) => kind === 'addon' || kind === 'recover')))
      await runner.run(step);
  }
}
