import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import type { SshSettings } from '../../settings/index.ts';
import { unique } from '../../base/collections.ts';
import { type HostAddress, HostError } from '../host.ts';
import { type Options, type Overrides, readOptions, resolveOptions } from './options.ts';
import { option, requirePlain, type Target, toTarget } from './target.ts';

const MOST_JUMPS = 10;
/** Only `Host *` matches it, so it shows which settings are meant for everyone. */
const NOBODY = '_';
const JUMP = /^(?:ssh:\/\/)?(?:(?<user>.+)@)?(?:\[(?<bracketed>.+)\]|(?<host>[^:]+))(?::(?<port>\d+))?$/;

/** What is set for the name in particular wins; the rest is as for the address. */
function merge(byName: Options, byAddress: Options, forAnyone: Options): Options {
  const merged = new Map(byAddress);
  const particular = (options: Options, keyword: string): boolean =>
    !isDeepStrictEqual(options.get(keyword), forAnyone.get(keyword));
  for (const keyword of unique([...byName.keys(), ...forAnyone.keys()])) {
    if (particular(byName, keyword)) merged.set(keyword, byName.get(keyword) ?? ['none']);
  }
  if (particular(byName, 'proxycommand') && byName.has('proxycommand')) merged.delete('proxyjump');
  if (particular(byName, 'identityfile') && particular(byAddress, 'identityfile')) {
    merged.set('identityfile', unique([byName, byAddress].flatMap((options) => options.get('identityfile') ?? [])));
  }
  return merged;
}

/** Finds the route to each node from the flags, upgrade.yaml and the SSH config. */
export class Router {
  private readonly settings: SshSettings;
  private readonly resolved = new Map<string, Promise<Options>>();
  private readonly fewAtOnce = pLimit(8);

  constructor(settings: SshSettings) {
    this.settings = settings;
  }

  async route(node: HostAddress): Promise<Target> {
    const own = this.settings.perNode?.[node.name] ?? {};
    const overrides = { user: own.user ?? this.settings.sshUser, port: own.port?.toString(), proxyjump: own.proxyJump };
    const target = await this.locate(own.host ? { name: own.host } : node, overrides);
    const key = own.key ?? this.settings.sshKey;
    return {
      ...target,
      name: node.name,
      identityFiles: unique([...(key ? [resolve(key)] : []), ...target.identityFiles]),
      jump: await this.jumpFor(target, 0),
    };
  }

  private async locate({ name, address }: HostAddress, overrides: Overrides): Promise<Target> {
    const options = await this.options(name, overrides);
    if (!address || address === name || (await this.hasHostName(name, options))) return toTarget(name, options);
    const [byName, byAddress, forAnyone] = await Promise.all([
      // With the address as its HostName, `Match host` sees what we connect to.
      this.options(name, { ...overrides, hostname: requirePlain(address) }),
      this.options(address, overrides),
      this.options(NOBODY, { ...overrides, canonicalizehostname: 'no' }),
    ]);
    const merged = new Map(merge(byName, byAddress, forAnyone));
    merged.set('hostname', [toTarget(address, byAddress).hostname]);
    return toTarget(name, merged, name);
  }

  private async hasHostName(name: string, options: Options): Promise<boolean> {
    if (toTarget(name, options).hostname.toLowerCase() !== name.toLowerCase()) return true;
    // `ssh -G` prints the same for `HostName %h` as for no HostName at all.
    const stated = await readOptions(name, this.settings.sshConfig, { runCommands: false }).catch(() => undefined);
    return stated?.has('hostname') ?? false;
  }

  /** As in ssh, the last jump host is reached through those before it, and the first as its own settings say. */
  private async jumpFor(target: Target, depth: number): Promise<Target | undefined> {
    const hops = option(target, 'proxyjump')?.split(',') ?? [];
    const last = hops.pop()?.trim();
    if (!last) return undefined;
    const { user, bracketed, host = bracketed, port } = JUMP.exec(last)?.groups ?? {};
    if (!host || depth > MOST_JUMPS) {
      const fault = host ? 'leads back to itself' : 'is not of the form [user@]host[:port]';
      throw new HostError('connect', target.hostname, `ProxyJump ${last} ${fault}. Correct the SSH config.`);
    }
    const jump = toTarget(host, await this.options(host, { user, port, proxyjump: hops.join(',') || undefined }));
    return { ...jump, isJumpHost: true, jump: await this.jumpFor(jump, depth + 1) };
  }

  private options(host: string, overrides: Overrides): Promise<Options> {
    const key = JSON.stringify([requirePlain(host), overrides]);
    const options =
      this.resolved.get(key) ?? this.fewAtOnce(() => resolveOptions(host, this.settings.sshConfig, overrides));
    this.resolved.set(key, options);
    return options;
  }
}
