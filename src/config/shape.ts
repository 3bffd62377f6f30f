import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { type Extras, type Hook, HOOK_POINTS, type Settings } from '../model/settings.ts';
import { lines, sh } from '../base/shell.ts';
import type { Config } from './config.ts';
import type { ConfigFile } from './schema.ts';

/** Leaves out what the file does not say, so that spreading the result over the defaults keeps them. */
function stated<Values extends object>(values: Values): Values {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as Values;
}

function hooksOf({ hooks }: ConfigFile, folder: string): Settings['hooks'] | undefined {
  if (!hooks) return undefined;
  const points = HOOK_POINTS.filter((point) => hooks[point]?.length).map((point) => [
    point,
    hooks[point]?.map(({ name, run, on, timeout }): Hook => {
      const script = on === 'local' ? lines(sh`cd ${folder}`, run) : run;
      return stated({ name, run: script, on, timeoutSeconds: timeout });
    }),
  ]);
  return Object.fromEntries(points) as Settings['hooks'];
}

function gatesOf({ gates }: ConfigFile, folder: string): Settings['gates'] {
  return gates?.map(({ name, http, tcp, run, timeout }) => ({
    name,
    kind: run ? 'run' : http ? 'http' : 'tcp',
    target: http ?? tcp ?? lines(sh`cd ${folder}`, run),
    timeoutSeconds: timeout,
  }));
}

function extrasOf({ with: extras }: ConfigFile): Extras | undefined {
  const wanted = Object.entries(extras ?? {})
    .filter(([, value]) => value !== false)
    .map(([name, value]) => [name, value === true || String(value).replace(/^v/, '')]);
  return wanted.length > 0 ? (Object.fromEntries(wanted) as Extras) : undefined;
}

/** `binaries` and `kubeadm.patches` are paths on the nodes, so they stay as written. */
export function shapeConfig(file: ConfigFile, folder: string): Config {
  const local = (path: string | undefined): string | undefined =>
    path && resolve(folder, path.replace(/^~(?=\/|$)/, homedir()));
  const nodes = Object.entries(file.ssh?.nodes ?? {}).map(([name, own]) => [
    name,
    stated({ ...own, key: local(own.key) }),
  ]);
  return stated({
    to: file.to?.toString(),
    nodes: file.nodes,
    selector: file.selector,
    kubeconfig: local(file.kubeconfig),
    context: file.context,
    cniManifest: local(file.cniManifest),
    ssh: stated({
      sshConfig: file.ssh?.config === 'none' ? 'none' : local(file.ssh?.config),
      sshUser: file.ssh?.user,
      sshKey: local(file.ssh?.key),
      perNode: nodes.length ? Object.fromEntries(nodes) : undefined,
    }),
    settings: stated({
      ignore: file.ignore ?? undefined,
      skipGates: file.skipGates ?? undefined,
      gates: gatesOf(file, folder),
      deleteEmptyDirData: file.deleteEmptyDirData,
      force: file.force,
      surge: file.surge,
      waitForJobsSeconds: file.waitForJobs,
      maxParallel: file.maxParallel,
      everyMinor: file.everyMinor,
      soakSeconds: file.soak,
      gateTimeoutSeconds: file.gateTimeout,
      drainTimeoutSeconds: file.drainTimeout,
      probeImage: file.probe?.image,
      probeNamespace: file.probe?.namespace,
      probePullSecrets: file.probe?.pullSecrets,
      binaries: file.binaries,
      externalEtcdBackedUp: file.externalEtcdBackedUp,
      keepBackups: file.keepBackups,
      backupCopy: local(file.backupCopy),
      fastRestart: file.fastRestart,
      rehearsal: file.rehearsal,
      with: extrasOf(file),
      rebootTimeoutSeconds: file.rebootTimeout,
      calicoManifests: /^https?:\/\//.test(file.calicoManifests ?? '')
        ? file.calicoManifests
        : local(file.calicoManifests),
      podRange: file.podRange,
      kubeadm: file.kubeadm ?? undefined,
      hooks: hooksOf(file, folder),
    }),
  });
}
