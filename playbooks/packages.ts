import type { ScriptValues } from '../src/base/script.ts';
import { sh } from '../src/base/shell.ts';
import { nodeNamed } from '../src/cluster/objects.ts';
import { isUrl, releaseFolder } from '../src/cluster/packages/binaries.ts';
import { guessPackageManager, IGNORE_PINS } from '../src/cluster/packages/tools.ts';
import { repositoryFor, stockRepository, switchExpression } from '../src/cluster/packages/repositories.ts';
import { compareVersions, minorOf } from '../src/cluster/versions.ts';
import { HOST_STATE_DIR } from '../src/model/marks.ts';
import { type PackageFacts, type Program, PROGRAMS, type Repository } from '../src/model/package-facts.ts';
import type { Settings } from '../src/settings/index.ts';
import type { Snapshot } from '../src/model/snapshot.ts';
import { commandOf, MINUTES, type NodeScript } from './step.ts';

/** Holds a folder for each version that is not installed yet. */
export const STAGING_DIR = `${HOST_STATE_DIR}/staged`;
/** Where the installed packages wait for the backup. */
export const KEPT_PACKAGES = `${HOST_STATE_DIR}/kept-packages`;
export const HOLDS = `${HOST_STATE_DIR}/apt-holds`;
const PREVIOUS = `${HOST_STATE_DIR}/previous`;

export const stagedBinary = (version: string, name: Program): string => `${STAGING_DIR}/${version}/usr/bin/${name}`;

/** Without facts from the host, kubernetes.io's set-up is assumed. */
export function packageFactsOf(snapshot: Snapshot, node: string): PackageFacts {
  const read = snapshot.hosts?.[node]?.packages;
  if (read) return read;
  return { manager: guessPackageManager(nodeNamed(snapshot, node)), available: {} };
}

/** The scripts that bring one node's programs to one version. */
export class Packages {
  readonly #facts: PackageFacts;
  readonly #version: string;
  readonly #repository?: Repository;
  readonly #source: ScriptValues;
  /** Where plain binaries come from. */
  readonly #from?: string;

  constructor(facts: PackageFacts, version: string, { binaries }: Pick<Settings, 'binaries'>) {
    const isPlain = facts.manager === 'binary';
    const repositories = isPlain ? [] : (facts.repositories ?? [stockRepository(facts.manager, minorOf(version))]);
    const repository = repositoryFor(repositories, version);
    this.#facts = facts;
    this.#version = version;
    this.#repository = repository;
    this.#source = {
      SOURCE_FILE: repository?.file,
      SWITCH: repository && switchExpression(repository, repositories, version),
    };
    this.#from = isPlain && binaries ? releaseFolder(binaries, version, facts.architecture) : undefined;
  }

  /** The programs that the backup saves, as `name=path`. */
  get programs(): string[] {
    return this.#withPaths(this.#toMove(PROGRAMS, true));
  }

  /** Fetches all that `install` needs, and unpacks kubeadm and the kubelet to `stagedBinary`. It restarts nothing. */
  download(): NodeScript {
    const programs = this.#withPaths(this.#toMove(PROGRAMS));
    const own = {
      apt: { ...this.#source, PATTERN: this.#pattern },
      rpm: { ...this.#rpmValues, VERSION: this.#version, FOLDER: this.#folder },
      binary: { VERSION: this.#version, FROM: this.#from },
    }[this.#family];
    return {
      script: { name: `packages/${this.#family}-download`, values: { STAGE: this.#stage, PROGRAMS: programs, ...own } },
      doneWhen: { name: 'packages/downloaded', values: { STAGE: this.#stage, ...this.#source } },
      guide: this.#downloadGuide(),
      printsMirrors: true,
      detached: true,
    };
  }

  /** As `download`, but the node's package source stays at its own minor. */
  fetch(): NodeScript {
    const STAGE = this.#stage;
    const DOWNLOAD = commandOf(this.download().script);
    const values = { STAGE, DOWNLOAD, FOLDER: `${HOST_STATE_DIR}/fetching`, SOURCE_FILE: this.#source.SOURCE_FILE };
    return {
      script: { name: 'packages/fetch', values },
      doneWhen: { name: 'packages/fetched', values: { STAGE } },
      printsMirrors: true,
      detached: true,
      timeoutSeconds: 30 * MINUTES,
    };
  }

  /** To go back, it needs no `download` first. */
  install(wanted: readonly Program[], { goingBack = false } = {}): NodeScript {
    const names = this.#toMove(wanted, goingBack);
    const state = { PROGRAMS: this.#withPaths(names), VERSION: this.#version };
    const MANAGER = this.#facts.manager;
    const own = {
      apt: { ...this.#source, MANAGER, PATTERN: this.#pattern, HOLDS },
      rpm: this.#rpmValues,
      binary: { FROM: this.#from, PREVIOUS },
    }[this.#family];
    const values = { ...state, STAGE: this.#stage, GOING_BACK: goingBack, ...own };
    return {
      script: { name: `packages/${this.#family}-install`, values },
      doneWhen: { name: 'packages/installed', values: { ...state, MANAGER, HOLDS } },
      guide: this.#installGuide(names),
      printsMirrors: true,
      detached: true,
    };
  }

  /** Fetches the installed packages, which must be of this version's minor, into KEPT_PACKAGES. */
  keep(): NodeScript | undefined {
    if (!this.#repository) return undefined;
    const own = this.#family === 'rpm' && { TOOL: this.#rpmValues.TOOL, FOLDER: this.#folder };
    const values = { KEPT: KEPT_PACKAGES, PROGRAMS: this.programs, ...this.#source, ...own };
    return { script: { name: `backup/${this.#family}-packages`, values }, printsMirrors: true };
  }

  /** Installs the packages that a backup holds. */
  restoreFrom(backup: string): NodeScript | undefined {
    if (this.#family === 'binary') return undefined;
    const values = { BACKUP: backup, MANAGER: this.#facts.manager, HOLDS, ...this.#source };
    const command =
      this.#family === 'apt' ? sh`dpkg --install ${backup}/*.deb` : sh`rpm -U --oldpackage ${backup}/*.rpm`;
    return { script: { name: 'rollback/packages', values }, guide: [command], detached: true };
  }

  get #family(): 'apt' | 'rpm' | 'binary' {
    const { manager } = this.#facts;
    return manager === 'apt' || manager === 'binary' ? manager : 'rpm';
  }

  get #stage(): string {
    return `${STAGING_DIR}/${this.#version}`;
  }

  /** Any revision of a release, or any patch of a bare minor. */
  get #pattern(): string {
    return this.#version + (this.#version === minorOf(this.#version) ? '.*' : '-*');
  }

  get #rpmValues(): ScriptValues {
    const { manager } = this.#facts;
    if (manager === 'apt' || manager === 'binary') return {};
    const id = this.#repository?.id;
    const only = id ? ['--disablerepo=*', `--enablerepo=${id}`] : [];
    const TOOL = [manager, '-y', ...only, ...IGNORE_PINS[manager]];
    return { ...this.#source, MANAGER: manager, PATTERN: this.#pattern, TOOL };
  }

  /** The repository's path, where it is a folder on the host. */
  get #folder(): string | undefined {
    const { folder, perMinor } = this.#repository ?? {};
    return perMinor ? folder?.replace(perMinor.stem + perMinor.minor, perMinor.stem + minorOf(this.#version)) : folder;
  }

  /** Leaves out a kubectl that the node lacks, has from elsewhere (Google's has an epoch), or has newer already. */
  #toMove(names: readonly Program[], evenIfNewer = false): Program[] {
    const { installed, paths } = this.#facts;
    const kubectl = installed ? installed.kubectl : this.#version;
    const isOurs = kubectl !== undefined && !kubectl.includes(':');
    const moves =
      this.#family === 'binary'
        ? paths?.kubectl !== undefined
        : isOurs && (evenIfNewer || compareVersions(kubectl, this.#version) <= 0);
    return names.filter((name) => name !== 'kubectl' || moves);
  }

  #pathOf(name: Program): string {
    return this.#family === 'binary' ? (this.#facts.paths?.[name] ?? `/usr/local/bin/${name}`) : `/usr/bin/${name}`;
  }

  #withPaths(names: readonly Program[]): string[] {
    return names.map((name) => `${name}=${this.#pathOf(name)}`);
  }

  /** It ends with the new kubeadm in the staging folder, where the later steps run it. */
  #downloadGuide(): string[] {
    const [from, stage, { manager }] = [this.#from, this.#stage, this.#facts];
    if (manager === 'binary') {
      const programs = `${sh`${from ?? 'FOLDER'}`}/{kubeadm,kubelet,kubectl}`;
      const fetch = isUrl(from ?? '') ? `curl -L --remote-name-all ${programs}` : `cp ${programs} .`;
      return [fetch, sh`install -D kubeadm ${stagedBinary(this.#version, 'kubeadm')}`];
    }
    const file = this.#repository?.perMinor && this.#repository.file;
    const isStock = this.#repository?.perMinor?.stem.endsWith(':/v');
    const program = isStock ? `s/v1\\.[0-9]*/v${minorOf(this.#version)}/` : String(this.#source.SWITCH);
    const source = [
      ...(file ? [sh`sed -Ei ${program} ${file}`] : []),
      ...(manager === 'apt' ? ['apt-get update'] : []),
    ];
    const names = this.#toMove(PROGRAMS);
    const fetch =
      manager === 'apt'
        ? `apt-get download ${this.#pinned(names)} && dpkg-deb -x kubeadm_*.deb .`
        : `${this.#rpmInstall(names)} --downloadonly --${manager === 'yum' ? 'downloaddir' : 'destdir'}=. && rpm2cpio kubeadm-*.rpm | cpio -id`;
    return [source.join(' && '), `(mkdir -p ${stage} && cd $_ && ${fetch})`].filter(Boolean);
  }

  #pinned(names: readonly Program[]): string {
    return names.map((name) => `${name}${this.#family === 'apt' ? '=' : '-'}'${this.#pattern}'`).join(' ');
  }

  #rpmInstall(names: readonly Program[]): string {
    const manager = this.#facts.manager as keyof typeof IGNORE_PINS;
    return `${manager === 'yum' ? 'yum' : 'dnf'} install ${this.#pinned(names)} ${sh`${IGNORE_PINS[manager].slice(0, 1)}`}`;
  }

  #installGuide(names: readonly Program[]): string[] {
    const { manager } = this.#facts;
    if (manager === 'binary') return names.map((name) => sh`install ${name} ${this.#pathOf(name)}`);
    return manager === 'apt'
      ? [`apt-get install ${this.#pinned(names)} --allow-change-held-packages`, `apt-mark hold ${names.join(' ')}`]
      : [this.#rpmInstall(names)];
  }
}
