/** Runs the product's commands on a simulated cluster, as the CLI does on a real one. */
import { ApiError } from '../../../src/kube/kube.ts';
import { apply } from '../../../src/operations/apply.ts';
import { fix } from '../../../src/operations/fix.ts';
import { planPutBack, runPutBack } from '../../../src/operations/rollback/put-back.ts';
import { runRestore } from '../../../src/operations/rollback/restore.ts';
import { runReverseUpgrade } from '../../../src/operations/rollback/reverse-upgrade.ts';
import { runWorkerRollback } from '../../../src/operations/rollback/workers.ts';
import { stage } from '../../../src/operations/stage.ts';
import type { Command } from '../../support/site.ts';
import type { SimulatedCluster } from './cluster.ts';
import { sleep } from './machine.ts';

const NO_SLICES = new ApiError(403, 'The simulation has no EndpointSlices.');

/** One process's connections. Once it `isOver`, what it had begun takes effect, but it hears no answer and begins nothing. */
export function sessionOn(cluster: SimulatedCluster, isOver = () => false) {
  const { api } = cluster;
  const whileAlive =
    (call) =>
    async (...args) => {
      const never = new Promise(() => undefined);
      return isOver() ? never : call(...args).finally(() => isOver() && never);
    };
  const ask = (method: string) =>
    whileAlive(async (...args) => {
      const [verb, path] = args;
      // A run asks these twice a second to measure its downtime, so they are kept cheap.
      if (verb === 'GET' && path.endsWith('/endpointslices')) throw NO_SLICES;
      if (verb === 'GET' && path.endsWith('/nodes') && cluster.apiIsUp) return {};
      await sleep(0.05);
      if (!cluster.apiIsUp) throw new ApiError(0, `${api.server} refused the connection.`);
      return api[method](...args).finally(() => {
        if (verb === 'PUT' && path.includes('/daemonsets/')) cluster.changed();
        if (/^(POST|PATCH)/.test(verb) || (/^(PUT|DELETE)/.test(verb) && /\/(pods|deployments)\//.test(path)))
          api.reconcile();
      });
    });
  const calls = ['request', 'list', 'text', 'exec'].map((method) => [method, ask(method)]);
  const connections = cluster.machines.map((machine) => machine.connect());
  for (const host of connections) for (const call of ['run', 'download', 'upload']) host[call] = whileAlive(host[call]);
  const hosts = {
    get: ({ name }) => connections.find(({ node }) => node === name),
    get slowness() {
      return Math.max(...connections.map(({ slowness }) => slowness));
    },
  };
  const kube = {
    ...{ server: api.server, watch: () => new Promise(() => undefined), ...Object.fromEntries(calls) },
    get slowness() {
      return hosts.slowness;
    },
  };
  return { kube, hosts, settings: cluster.settings, onProgress: () => undefined };
}

export async function perform(cluster: SimulatedCluster, session, command: Command, ui): Promise<string> {
  const { verb, restoreSnapshot, ...given } = command;
  const request = { to: cluster.to, yes: true, ...given };
  if (verb !== 'rollback') return { apply, stage, fix }[verb](session, request, ui);
  if (given.nodes) return runWorkerRollback(session, given.nodes, ui);
  if (restoreSnapshot) return runRestore(session, cluster.hasExternalEtcd, ui);
  return (await planPutBack(session)) ? runPutBack(session, ui) : runReverseUpgrade(session, ui);
}
