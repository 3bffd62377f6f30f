import { dirname } from 'node:path';
import { SCRIPT_NAMES, scriptText } from '../../../src/base/script.ts';
import { type Host, HostError, type RunResult } from '../../../src/host/host.ts';
import { HOOKS_DUE_FILE } from '../../../src/model/marks.ts';
import type { SimulatedCluster } from './cluster.ts';
import { BAD_FLAG } from './going-back.ts';
import { Os } from './os.ts';
import { READS } from './reads.ts';
import { SCRIPTS } from './scripts.ts';

export const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
export const JOB_SCRIPTS = ['running', 'start', 'follow', 'outcome'].map((name) => `host/job-${name}`);
export const sleep = (seconds: number) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

export interface Backup {
  takenAt: number;
  programs: Machine['programs'];
  configuredBy: number;
  manifests?: Machine['manifests'];
  edits?: Machine['edits'];
  manifest?: string;
  /** The name of its etcd snapshot, which is also that file's checksum and content. */
  snapshot?: string;
  marks: Set<string>;
}

const ASSIGNMENT = /^(\w+)=(\(?)((?:'[^']*'|"[^"]*"|[^'"\n])*)\n/;
const wordsOf = (text: string): string[] =>
  (text.match(/(?:'[^']*'|"[^"]*"|[^'" ])+/g) ?? []).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));

/** Tells from the text that a host is sent which script it is, with which values, and what follows it. */
export function parse(text: string) {
  const values = {};
  for (let match; (match = ASSIGNMENT.exec(text)); text = text.slice(match[0].length))
    values[match[1]] = match[2] ? wordsOf(match[3].slice(0, -1)) : wordsOf(match[3])[0];
  const body = text.trimStart();
  const name = SCRIPT_NAMES.find((each) => !each.startsWith('lib/') && body.startsWith(scriptText(each)));
  return { name, values, rest: name ? body.slice(scriptText(name).length + 1) : body };
}

/** A stand-in for one node's disk, processes and detached jobs. */
export class Machine {
  readonly name: string;
  readonly isPlane: boolean;
  readonly cluster: SimulatedCluster;
  alive = true;
  hasRepository = true;
  packages: 'apt' | 'dnf' | 'binary' = 'apt';
  /** What its repository offers. */
  releases = ['1.32.3', '1.32.5', '1.33.4', '1.34.3'];
  /** Its clock: everything here takes this many times as long. */
  slowness = 1;
  /** What a login measures. */
  measured = 1;
  /** How long a kubelet takes to report after its start, by that clock. */
  startSeconds = 0;
  #reportsFrom = 0;
  /** The versions on disk. */
  programs: { kubeadm: string; kubelet: string };
  /** Those that `stage` has copied for the backup. */
  copies?: { programs: Machine['programs']; hasPackages: boolean };
  /** The version that runs. */
  kubelet?: string;
  /** The version in each static pod's manifest. */
  manifests?: Record<string, string>;
  /** What was added by hand to each manifest, and to the kubelet's `config`. kubeadm overwrites it. */
  edits: Record<string, string[]> = {};
  /** What kubeadm last wrote. */
  written?: Pick<Machine, 'manifests' | 'configuredBy'> & { version: string };
  /** Whether its API server and etcd run. */
  started: boolean;
  /** The staging folders, and how far each has got. */
  readonly staged = new Map<string, 'fetched' | 'complete'>();
  /** The minor of the kubeadm that last wrote the kubelet's settings. */
  configuredBy = 32;
  /** The minor that had written them when the kubelet last started. */
  loaded = 32;
  /** Whether kubeadm was installed after they were last written. */
  settingsAreOutdated = false;
  /** The staging folders whose kubeadm has run, and the `configuredBy` that each left. */
  readonly configured = new Map<string, number>();
  /** The manifests that kubeadm has replaced, and kept in /etc/kubernetes/tmp. */
  keptManifests: [string, string][] = [];
  /** The copies of etcd's data that kubeadm has made there, with their times in seconds. */
  readonly etcdCopies = new Map<string, number>();
  /** Each staged kubeadm whose images are here. */
  readonly pulled = new Set<string>();
  /** Files that have been uploaded, by path. */
  readonly uploads = new Map<string, string>();
  readonly backups = new Map<string, Backup>();
  /** The snapshot that its etcd data comes from, and one that is unpacked beside that. */
  data = 'original';
  unpacked?: string;
  /** The members that it was unpacked without. */
  dropped: string[] = [];
  /** A script or hook that fails here, and what it prints. */
  readonly failing = new Map<string, string>();
  /** The hooks that ran here. */
  readonly hooks: string[] = [];
  readonly os = new Os();
  #boots = 0;
  #job?: { id: string; ended: Promise<RunResult | undefined> };
  readonly #jobs = new Map<string, Promise<RunResult | undefined>>();

  constructor(cluster: SimulatedCluster, name: string, isPlane: boolean, version: string) {
    [this.cluster, this.name, this.isPlane, this.started, this.kubelet] = [cluster, name, isPlane, isPlane, version];
    this.programs = { kubeadm: version, kubelet: version };
    const components = COMPONENTS.filter((component) => component !== 'etcd' || !cluster.hasExternalEtcd);
    if (isPlane) this.manifests = Object.fromEntries(components.map((component) => [component, version]));
  }

  get apiServer(): string | undefined {
    return this.manifests?.['kube-apiserver'];
  }

  get serves(): boolean {
    const isBroken =
      this.edits['kube-apiserver']?.includes(BAD_FLAG) || this.failing.has(`kube-apiserver ${this.apiServer}`);
    return this.alive && this.started && this.apiServer !== undefined && !isBroken;
  }

  get reports(): boolean {
    return this.alive && this.kubelet !== undefined && Date.now() >= this.#reportsFrom;
  }

  /** A power cut ends its job half-way, and the kubelet on disk starts at boot. */
  setAlive(alive: boolean): void {
    if (alive === this.alive) return;
    [this.alive, this.#job] = [alive, undefined];
    this.#boots++;
    if (alive) this.restartKubelet();
  }

  restartKubelet(): void {
    this.kubelet = this.failing.has(`kubelet ${this.programs.kubelet}`) ? undefined : this.programs.kubelet;
    this.started = this.manifests !== undefined;
    this.loaded = this.configuredBy;
    const seconds = this.startSeconds * this.slowness;
    this.#reportsFrom = Date.now() + seconds * 1000;
    if (seconds > 0) void sleep(seconds).then(() => this.cluster.changed());
  }

  install(program: string, version: string): void {
    this.programs[program] = version;
    if (program === 'kubeadm') this.settingsAreOutdated = true;
  }

  configure(minor: number): void {
    [this.configuredBy, this.settingsAreOutdated] = [minor, false];
    delete this.edits.config;
  }

  /** A backup's snapshot is its name. Each of its other files describes the whole backup. */
  read(file: string): string | undefined {
    if (file === HOOKS_DUE_FILE) return this.uploads.get(file);
    const backup = this.backups.get(dirname(file));
    return file.endsWith('/etcd.db') ? backup?.snapshot : JSON.stringify(backup);
  }

  /** Has no result if the power went meanwhile. */
  async #execute(text: string): Promise<RunResult | undefined> {
    const { name, values, rest } = parse(text);
    const result = (code: number, stdout = '') => ({ code, stdout, stderr: code === 0 ? '' : stdout });
    if (name === 'skip-if-done')
      return (await this.#execute(values.DONE_WHEN))?.code === 0
        ? result(0, `${values.ALREADY_DONE}\n`)
        : this.#execute(rest);
    const hook = /UPGRADE_HOOK=(\w+)/.exec(rest)?.[1];
    if (hook) this.hooks.push(hook);
    if (this.failing.has(hook ?? name)) return result(1, this.failing.get(hook ?? name));
    if (hook) this.cluster.ranHook(rest);
    if (hook) return result(0);
    if (READS[name]) {
      const answer = READS[name](this, values);
      return typeof answer === 'string' ? result(0, answer) : result(answer ? 0 : 1);
    }
    if (!SCRIPTS[name]) throw new Error(`The simulation has no model of ${name ?? rest}`);
    const boot = this.#boots;
    const work = SCRIPTS[name](this, values);
    for (;;) {
      const next = work.next();
      this.cluster.changed();
      if (next.done) return next.value ? result(1, next.value) : result(0);
      await sleep(next.value * this.slowness);
      if (boot !== this.#boots) return undefined;
    }
  }

  async #runJobScript(name: string, { TOKEN, JOB_ID, JOB_SCRIPT, JOB_DIR, WAIT_SECONDS }) {
    const say = (stdout: string, code = 0) => ({ code, stdout, stderr: '' });
    if (name === 'host/job-running') {
      if (this.#job) await Promise.race([this.#job.ended, sleep(Number(WAIT_SECONDS))]);
      return say(this.#job ? `busy ${this.#job.id}` : '');
    }
    if (name === 'host/job-start') {
      if (this.#jobs.has(TOKEN)) return say('started');
      if (this.#job && this.#job.id !== JOB_ID) return say(`busy ${this.#job.id}`);
      const joins = this.#job !== undefined;
      const job = (this.#job ??= { id: JOB_ID, ended: this.#execute(JOB_SCRIPT) });
      this.#jobs.set(TOKEN, job.ended);
      void job.ended.then(() => this.#job === job && (this.#job = undefined));
      return say(joins ? 'attached' : 'started');
    }
    const ended = await this.#jobs.get(JOB_DIR.split('/').at(-1));
    return name === 'host/job-follow' ? say(ended?.stdout ?? '', ended?.code ?? 1) : say(String(ended?.code ?? ''));
  }

  /** One run's SSH connection. */
  connect(): Host {
    const reach = async (): Promise<void> => {
      await sleep(this.alive ? 0.05 : 10);
      if (!this.alive) throw new HostError('connect', this.name, `${this.name} does not answer on port 22.`);
      host.reached = true;
      host.slowness = this.measured;
    };
    const host = {
      node: this.name,
      reached: false,
      slowness: 1,
      run: async (text: string, { onOutput } = {}) => {
        await reach();
        const [{ name, values }, boot] = [parse(text), this.#boots];
        const result = await (JOB_SCRIPTS.includes(name) ? this.#runJobScript(name, values) : this.#execute(text));
        if (boot !== this.#boots) throw new HostError('dropped', this.name, `The connection to ${this.name} was lost.`);
        if (result!.stdout) onOutput?.(result!.stdout);
        return result!;
      },
      download: (file, sink) => reach().then(() => void sink.end(this.read(file))),
      upload: (file, source) =>
        reach().then(async () => void this.uploads.set(file, (await source.toArray()).join(''))),
    };
    return host;
  }
}
