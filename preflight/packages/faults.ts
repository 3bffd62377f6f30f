import { lines } from '../../src/base/shell.ts';
import { listOf } from '../../src/base/words.ts';
import { repositoryFor, stockRepository } from '../../src/cluster/packages/repositories.ts';
import { minorOf } from '../../src/cluster/versions.ts';
import type { Repository } from '../../src/model/package-facts.ts';
import { paste } from '../advice.ts';
import { addRepository, allowOldSignatures, disableRetired, type Fault, renewKey, type Subject } from './fixes.ts';

const whereIs = ({ file, url }: Repository): string => `${url} in ${file}`;

export function unownedKubeadm({ facts, binaries }: Subject): Fault | undefined {
  if (facts.manager !== 'binary' || binaries !== undefined) return undefined;
  const path = facts.paths?.kubeadm ?? 'kubeadm';
  const common = { severity: 'blocker', impact: 'There is nowhere to get the new programs from.' } as const;
  const useBinaries = lines(
    'name a folder on the nodes, or a URL, that holds the programs:',
    paste('--binaries https://dl.k8s.io/release'),
  );
  if (facts.foreignOwner) {
    const fix = `Only packages named kubeadm, under apt, dnf or yum, can be upgraded. To overwrite this package's files instead, ${useBinaries}`;
    return {
      ...common,
      headline: 'kubeadm belongs to a package that cannot be upgraded',
      evidence: [path, facts.foreignOwner],
      fix,
    };
  }
  if (facts.installed?.kubeadm) {
    const evidence = [path, `package ${facts.installed.kubeadm}`];
    const fix = `Delete that file to use the package. Or, to continue with plain binaries, ${useBinaries}`;
    return { ...common, headline: 'A kubeadm that no package owns hides the packaged one', evidence, fix };
  }
  return { ...common, headline: 'No package owns kubeadm', evidence: [path], fix: `With --binaries, ${useBinaries}` };
}

/** The packages put the kubelet in /usr/bin, whatever systemd starts. */
export function strayKubelet({ facts: { manager, paths } }: Subject): Fault | undefined {
  if (manager === 'binary' || !paths?.kubelet || paths.kubelet === '/usr/bin/kubelet') return undefined;
  return {
    severity: 'blocker',
    headline: "kubeadm comes from a package, but the kubelet in use is not the package's",
    evidence: [paths.kubelet],
    impact: 'The new package would be installed, and the old kubelet would start again.',
    fix: 'Install the kubelet package at the running version, and make kubelet.service start /usr/bin/kubelet.',
  };
}

export function unreadableSources({ facts }: Subject): Fault | undefined {
  if (!facts.sourcesError) return undefined;
  return {
    severity: 'blocker',
    headline: 'apt cannot read its sources',
    evidence: [facts.sourcesError],
    impact: 'apt installs nothing until it can.',
    fix: lines('Correct or remove what the error names, until this works:', paste('apt-cache policy kubeadm')),
  };
}

export function missingRepository(subject: Subject): Fault | undefined {
  const { manager, repositories } = subject.facts;
  if (!repositories || repositories.some((repository) => !repository.retired)) return undefined;
  const common = { severity: 'blocker', impact: 'The new packages cannot be downloaded.' } as const;
  const fix = addRepository(subject, repositories);
  if (repositories.length === 0) {
    const evidence = [`none of ${manager}'s sources names Kubernetes`];
    return { ...common, headline: 'No Kubernetes repository is set up', evidence, ...fix };
  }
  const headline = 'The Kubernetes repository is one that was retired in March 2024';
  return { ...common, headline, evidence: repositories.map(whereIs), ...fix };
}

export function leftoverRepository(subject: Subject): Fault | undefined {
  const { repositories = [] } = subject.facts;
  const retired = repositories.filter((repository) => repository.retired);
  if (retired.length === 0 || retired.length === repositories.length) return undefined;
  return {
    severity: 'warning',
    headline: 'A retired Kubernetes repository is still listed beside the current one',
    evidence: retired.map(whereIs),
    impact: 'The upgrade does not need it, but a refresh of all the sources fails.',
    ...disableRetired(subject, retired),
  };
}

const KEY_WARNING_DAYS = 30;
const DAY = 24 * 60 * 60 * 1000;
const NO_DOWNLOAD = 'The download would fail, before anything restarts.';

const dayOf = (time: string): string => time.slice(0, 'YYYY-MM-DD'.length);

function repositoryOf({ facts, to }: Subject): Repository {
  return repositoryFor(facts.repositories ?? [], to) ?? stockRepository(facts.manager, minorOf(to));
}

/** The address as it will be once it is switched. */
function placeAsked(subject: Subject): string {
  if (subject.facts.manager === 'binary') return subject.facts.binaries ?? 'the binaries';
  const { url, perMinor } = repositoryOf(subject);
  return perMinor ? url.replace(perMinor.stem + perMinor.minor, perMinor.stem + minorOf(subject.to)) : url;
}

export function failedLookup(subject: Subject): Fault | undefined {
  const { facts, to } = subject;
  const failure = facts.failures?.[minorOf(to)];
  if (!failure) return undefined;
  const common = {
    severity: 'blocker',
    evidence: [failure.detail],
    impact: NO_DOWNLOAD,
  } as const satisfies Partial<Fault>;
  // A snapshot may have filed it under another kind.
  if (failure.kind === 'old-signature' || /Signature Packet v3|Policy rejected packet/.test(failure.detail)) {
    const until = dayOf(new Date(subject.now.getTime() + 90 * DAY).toISOString());
    return {
      ...common,
      headline: "apt's policy refuses the repository's kind of signature",
      ...allowOldSignatures(subject, until),
    };
  }
  if (failure.kind === 'unreachable') {
    const fix = `Check the nodes' route, DNS, proxy settings and login for ${placeAsked(subject)}, then plan again.`;
    return { ...common, headline: 'The source of Kubernetes cannot be reached', fix };
  }
  const headline =
    failure.kind === 'expired-key'
      ? "The repository's signing key has expired"
      : "The repository's signature is not trusted";
  return { ...common, headline, ...renewKey(subject, repositoryOf(subject)) };
}

function howToOffer(subject: Subject, offered: string[]): string {
  const { facts, to } = subject;
  const minor = minorOf(to);
  if (offered.length > 0)
    return `Use --to ${minor} for the newest patch that every node can get, or add ${to} to the source.`;
  if (facts.manager === 'binary') {
    return 'Put each program, and its .sha256 file, in v<version>/bin/linux/<arch>/ there, as at dl.k8s.io/release.';
  }
  if (repositoryOf(subject).perMinor)
    return `Check that ${minor} is released and, if this is a mirror, that it copies that minor.`;
  const { file, url } = stockRepository(facts.manager, minor);
  return `Its address names no minor, so it cannot be switched. Add ${minor} to it, or put ${url} in ${file}.`;
}

export function targetNotOffered(subject: Subject): Fault | undefined {
  const { facts, to } = subject;
  const offered = facts.available[minorOf(to)];
  if (!offered || offered.some((version) => version === to || minorOf(version) === to)) return undefined;
  return {
    severity: 'blocker',
    headline: `Kubernetes ${to} is not available`,
    evidence: [
      placeAsked(subject),
      offered.length > 0 ? `has ${listOf(offered.toReversed())}` : `has no ${minorOf(to)}`,
    ],
    impact: NO_DOWNLOAD,
    fix: howToOffer(subject, offered),
  };
}

/** Only a warning, even once it has expired: a tool that checks it would have failed the lookup, or is rpm, where it varies. */
export function agingKey(subject: Subject): Fault | undefined {
  const { facts, now } = subject;
  if (!facts.keyExpiresAt) return undefined;
  const daysLeft = (Date.parse(facts.keyExpiresAt) - now.getTime()) / DAY;
  if (daysLeft > KEY_WARNING_DAYS) return undefined;
  const repository = repositoryOf(subject);
  const day = dayOf(facts.keyExpiresAt);
  const { remedy, fix } = renewKey(subject, repository);
  return {
    severity: 'warning',
    headline: daysLeft > 0 ? "The repository's signing key expires soon" : "The repository's signing key has expired",
    evidence: [repository.keyring ?? "rpm's copy", `${daysLeft > 0 ? 'expires' : 'expired'} ${day}`],
    impact: 'apt, and the newer releases of rpm, refuse what an expired key has signed.',
    remedy,
    fix: lines(
      fix,
      daysLeft > 0 &&
        `If the date stays the same, the key has not been extended yet: upgrade before ${day}, or try again then.`,
    ),
  };
}
