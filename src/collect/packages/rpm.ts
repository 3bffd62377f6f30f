import type { Host } from '../../host/host.ts';
import type { Repository } from '../../model/package-facts.ts';
import { repositoryFor, switchExpression } from '../../cluster/packages/repositories.ts';
import { IGNORE_PINS, type RpmTool } from '../../cluster/packages/tools.ts';
import { filesOf, valueOf } from '../hosts/section.ts';
import { describeAddress, looksLikeKubernetes } from './address.ts';
import { type Answer, answerFor, keyExpiry, read, type Source } from './lookup.ts';

/** A disabled entry counts, since some sites pin Kubernetes that way, but comes after any that is enabled. */
export function parseRepoFiles(files: ReadonlyMap<string, string>): Repository[] {
  const sections = [...files].flatMap(([file, text]) =>
    text.split(/^(?=\[)/m).flatMap((section) => {
      const id = /^\[([^\]]+)\]/.exec(section)?.[1];
      const url = /^(?:baseurl|mirrorlist|metalink)\s*=\s*([^\s,]+)/m.exec(section)?.[1];
      if (!id || !url || !looksLikeKubernetes(`${id} ${url}`)) return [];
      const disabled = /^enabled\s*=\s*(0|no|false|off)/im.test(section);
      return [{ repository: { file, id, ...describeAddress(url) }, disabled }];
    }),
  );
  return sections
    .filter(({ repository, disabled }) => !(disabled && repository.retired))
    .sort((left, right) => Number(left.disabled) - Number(right.disabled))
    .map(({ repository }) => repository);
}

async function lookUp(host: Host, tool: RpmTool, repositories: Repository[], minor: string): Promise<Answer> {
  const repository = repositoryFor(repositories, minor);
  if (!repository?.id) return [];
  const output = await read(host, 'rpm-offers', {
    TOOL: tool,
    FILE: repository.file,
    ID: repository.id,
    SWITCH: switchExpression(repository, repositories, minor),
    IGNORE_PINS: IGNORE_PINS[tool],
  });
  // One repository holds every architecture, and yum may wrap a row.
  const machine = valueOf(output, 'machine');
  const [, available = ''] = output.split(/^Available packages/im);
  const rows = [...available.matchAll(/^(kube\w+)\.(\w+)\s+(?:\d+:)?(\d+\.\d+\.\d+)-/gm)];
  const offers = rows.flatMap(([, name = '', arch, version = '']) => (arch === machine ? [{ name, version }] : []));
  return answerFor(minor, offers, output);
}

export async function readRpm(host: Host, tool: RpmTool): Promise<Source> {
  const repositories = parseRepoFiles(filesOf(await read(host, 'rpm-sources')));
  return {
    facts: { repositories, keyExpiresAt: await keyExpiry(host) },
    lookUp: repositoryFor(repositories, '') && ((minor) => lookUp(host, tool, repositories, minor)),
  };
}
