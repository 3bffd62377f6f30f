import { execSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';

/** The scripts are written for the GNU tools of a node. */
export const ON_LINUX = process.platform === 'linux';

const find = (program: string) => (ON_LINUX ? execSync(`command -v ${program}`, { encoding: 'utf8' }).trim() : '');
const [BASH, SLEEP] = ['bash', 'sleep'].map(find);
const ABSOLUTE =
  /(?<=^|[\s"'=(<>])\/(?=(etc|var|proc|usr|run|opt|root|sys|lib|boot|home|srv|mnt)\b|\$)|(?<=-C )\/(?= )/g;

/** The file of a stand-in that is run by its path, or copied. */
export const program = (name: string, version: string): string =>
  `#!${BASH}\nVERSION=${version} intercept ${name} "$@"\n`;

export interface RunOptions {
  /** A command's name, or its nth call, as in `rm#2`. */
  failing?: string;
  input?: string;
  argument?: string;
}

/** A folder that serves as a node's `/`. intercept.sh keeps a script inside it. */
export class ScratchRoot {
  readonly folder: string;
  readonly #home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'upgrade-root-')));

  constructor(files: Record<string, string> = {}) {
    this.folder = join(this.#home, 'node');
    onTestFinished(() => fs.rmSync(this.#home, { recursive: true, force: true, maxRetries: 5 }));
    for (const [name, text] of Object.entries({ 'tmp/': '', ...files })) this.write(name, text);
  }

  path = (name: string): string => join(this.folder, name);
  read = (name: string) => (fs.existsSync(this.path(name)) ? fs.readFileSync(this.path(name), 'utf8') : undefined);
  list = (name: string): string[] => (fs.existsSync(this.path(name)) ? fs.readdirSync(this.path(name)) : []);
  remove = (name: string): void => fs.rmSync(this.path(name), { recursive: true });

  /** A name that ends in a slash makes a folder. */
  write(name: string, text: string): string {
    const path = this.path(name);
    fs.mkdirSync(name.endsWith('/') ? path : dirname(path), { recursive: true });
    if (!name.endsWith('/')) fs.writeFileSync(path, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
    return path;
  }

  /** Moves each absolute path of a script into the root, and runs it. */
  run(script: string, { failing = '', input = '', argument = '' }: RunOptions = {}) {
    const { folder } = this;
    const text = script.replace(ABSOLUTE, (_, __, at) => (script.startsWith(folder, at) ? '/' : `${folder}/`));
    const CALLS = join(this.#home, 'calls');
    fs.writeFileSync(CALLS, '');
    const env = {
      ...{ ROOT: folder, CALLS, FAILING: failing, HOME: folder, TMPDIR: this.path('tmp'), LC_ALL: 'C' },
      ...{ PATH: `${folder}/usr/local/bin:${folder}/usr/bin`, REAL_PATH: process.env.PATH, REAL_SLEEP: SLEEP },
      // A first-level bash whose input is a socket takes itself for sshd's, and does not read BASH_ENV.
      ...{ BASH_ENV: fileURLToPath(new URL('intercept.sh', import.meta.url)), SHLVL: '2' },
    };
    const options = { env, input, cwd: folder, encoding: 'utf8', timeout: 30_000 } as const;
    const { status, stdout, stderr, error } = spawnSync(BASH, ['-c', text, 'bash', argument], options);
    if (error && error.code !== 'EPIPE') throw error;
    if (fs.existsSync(`${CALLS}.refused`)) throw new Error(`Refused: ${fs.readFileSync(`${CALLS}.refused`, 'utf8')}`);
    const calls = fs.readFileSync(CALLS, 'utf8').replaceAll(folder, '').split('\n').filter(Boolean);
    return { status, stdout, stderr, calls };
  }

  #entries(folder = this.folder): { path: string; mode: number; bytes?: Buffer; link?: string }[] {
    return fs.readdirSync(folder).flatMap((name) => {
      const path = join(folder, name);
      const stat = fs.lstatSync(path);
      const { mode } = stat;
      if (stat.isDirectory()) return [{ path, mode }, ...this.#entries(path)];
      return stat.isFile() ? { path, mode, bytes: fs.readFileSync(path) } : { path, mode, link: fs.readlinkSync(path) };
    });
  }

  /** Each file's mode and text, without what holds a time. */
  files(): Record<string, string> {
    const described = this.#entries().flatMap(({ path, mode, bytes }) => {
      const name = path.slice(this.folder.length).replace(/\d{10,}/, 'TIME');
      const text = name.endsWith('.tar') ? `${bytes?.length} bytes` : bytes?.toString().replace(/^\w{64}/gm, 'SUM');
      return bytes && !name.startsWith('/tmp/') ? [[name, `${(mode & 0o777).toString(8)} ${text}`]] : [];
    });
    // Of two names that differ by a time alone, the older counts.
    return Object.fromEntries(described.toReversed());
  }

  /** Returns a function that puts everything back as it is now. */
  save(): () => void {
    const saved = new Map(this.#entries().map((entry) => [entry.path, entry]));
    return () => {
      for (const { path, mode, bytes, link } of this.#entries()) {
        const old = saved.get(path);
        const isSame = old?.mode === mode && old.link === link && (!bytes || bytes.equals(old.bytes!));
        if (!isSame) fs.rmSync(path, { recursive: true, force: true });
      }
      for (const { path, mode, bytes, link } of saved.values()) {
        if (fs.lstatSync(path, { throwIfNoEntry: false })) continue;
        if (link) fs.symlinkSync(link, path);
        else if (bytes) fs.writeFileSync(path, bytes, { mode });
        else fs.mkdirSync(path, { mode });
      }
    };
  }

  /**
   * Runs a script cleanly, and then once for each of its external commands with that one failing. The root is as each
   * run left it while that run is handed out, and in the end as the clean run did.
   */
  *failingInTurn(script: string, options: RunOptions = {}) {
    const reset = this.save();
    const clean = this.run(script, options);
    yield { ...clean, failed: undefined };
    const finish = this.save();
    for (const failed of clean.calls) {
      reset();
      const failing = failed.split(' ')[0];
      const run = this.run(script, { ...options, failing });
      expect(run.calls.map((call) => call.split(' ')[0])).toContain(failing);
      yield { ...run, failed };
    }
    finish();
  }
}
