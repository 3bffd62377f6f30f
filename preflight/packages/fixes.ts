import { sh } from '../../src/base/shell.ts';
import { APT_KEYRING, isOfficial, officialUrl, stockRepository } from '../../src/cluster/packages/repositories.ts';
import { atLeast, minorOf } from '../../src/cluster/versions.ts';
import type { PackageFacts, Repository } from '../../src/model/package-facts.ts';
import type { HostChange } from '../../src/model/remedy.ts';
import { paste } from '../advice.ts';
import type { Draft } from '../check.ts';
import { addLines, editFile } from '../hosts/changes.ts';
import { NEWEST_COVERED, OLDEST_PACKAGED } from '../versions/coverage.ts';

/** One node, as the parts of the check see it. */
export interface Subject {
  node: string;
  facts: PackageFacts;
  from: string;
  to: string;
  now: Date;
  binaries?: string;
}

/** What is wrong on one node. Nodes with the same headline and fix share a finding. */
export interface Fault extends Pick<Draft, 'severity' | 'impact' | 'fix' | 'remedy'> {
  /** The message, up to "on 2 nodes". */
  headline: string;
  /** Cells of the node's row of evidence. */
  evidence: string[];
}

type Fix = Pick<Fault, 'fix' | 'remedy'>;

const RPM_KEY = '/etc/pki/rpm-gpg/kubernetes.asc';

/** A retired minor keeps serving the copy that it last had, expired or not. The newest one's verifies them all. */
function fetchKey({ node, facts, to }: Subject, FILE: string): HostChange {
  const newest = atLeast(to, NEWEST_COVERED) ? minorOf(to) : NEWEST_COVERED;
  const URL =
    facts.manager === 'apt'
      ? `${officialUrl(newest, 'deb')}Release.key`
      : `${officialUrl(newest, 'rpm')}repodata/repomd.xml.key`;
  const store = FILE.endsWith('.asc') ? sh`cp kubernetes.key ${FILE}` : sh`gpg --dearmor <kubernetes.key >${FILE}`;
  const guide = [
    sh`mkdir -p ${FILE.replace(/\/[^/]*$/, '')}`,
    `${sh`curl -fsSL -o kubernetes.key ${URL}`} && ${store}`,
  ];
  return { type: 'host', node, script: { name: 'fix/fetch-key', values: { URL, FILE } }, guide, files: [FILE] };
}

function replaceKey(subject: Subject, keyring = '/etc/apt/trusted.gpg.d/kubernetes.gpg'): HostChange[] {
  if (subject.facts.manager === 'apt') return [fetchKey(subject, keyring)];
  const values = { FILE: RPM_KEY };
  const fetch = fetchKey(subject, RPM_KEY);
  const replace = sh`rpm -e --allmatches gpg-pubkey-9a296436; rpm --import ${RPM_KEY}`;
  return [
    { ...fetch, script: { name: 'fix/export-rpm-key', values }, guide: [] },
    { ...fetch, reload: { name: 'fix/import-rpm-key', values }, guide: [...fetch.guide, replace] },
  ];
}

/** Turns the entries into comments. A stanza of a .sources file is left to a person. */
function disable({ node }: Subject, retired: readonly Repository[]): HostChange[] {
  return retired.flatMap(({ file, id }) => {
    if (file.endsWith('.sources') || /[^\w.:-]/.test(id ?? '')) return [];
    const expression = id
      ? String.raw`/^\[/h; x; /^\[${id}\]/{x; s/^[^#]/# &/; b}; x`
      : String.raw`s#^ *deb.*//(apt\.kubernetes\.io|packages\.cloud\.google\.com/apt/? +kubernetes-)#\# &#`;
    return editFile(node, file, expression);
  });
}

export function disableRetired(subject: Subject, retired: readonly Repository[]): Fix {
  const changes = disable(subject, retired);
  if (changes.length < retired.length) return { fix: 'Remove that entry.' };
  return { remedy: { title: 'Turn that entry off', changes }, fix: '' };
}

/** It is the running minor's, so that no routine update of the host can move the kubelet. */
export function addRepository(subject: Subject, retired: readonly Repository[] = []): Fix {
  const { node, facts, from, to } = subject;
  const minor = minorOf(atLeast(from, OLDEST_PACKAGED) ? from : to);
  if (!atLeast(minor, OLDEST_PACKAGED)) {
    return { fix: `Nothing official serves packages below ${OLDEST_PACKAGED}. Add a mirror that still has ${minor}.` };
  }
  const { file, url } = stockRepository(facts.manager, minor);
  const entry =
    facts.manager === 'apt'
      ? [`deb [signed-by=${APT_KEYRING}] ${url} /`]
      : [
          ...['[kubernetes]', 'name=Kubernetes', `baseurl=${url}`, 'enabled=1', 'gpgcheck=1'],
          ...[`gpgkey=file://${RPM_KEY}`, 'exclude=kubelet kubeadm kubectl cri-tools kubernetes-cni'],
        ];
  const key = fetchKey(subject, facts.manager === 'apt' ? APT_KEYRING : RPM_KEY);
  return {
    remedy: { title: 'Use pkgs.k8s.io', changes: [key, ...disable(subject, retired), addLines(node, file, entry)] },
    fix: 'Or add your own mirror of it.',
  };
}

export function renewKey(subject: Subject, repository: Repository): Fix {
  const changes = replaceKey(subject, repository.keyring);
  if (!isOfficial(repository)) {
    const commands = paste(...changes.flatMap(({ guide }) => guide));
    return {
      fix: `On each of these nodes, install the mirror's current key. If it serves the packages of pkgs.k8s.io, that is, as root:\n${commands}`,
    };
  }
  const holdsKey = subject.facts.manager === 'apt' && !repository.keyring;
  return {
    remedy: { title: "Take the newest minor's copy of the key", changes },
    fix: holdsKey ? `If ${repository.file} holds a key itself, replace that one.` : '',
  };
}

/** Debian 13 checks signatures with sqv. Source: kubernetes/release#3869. */
export function allowOldSignatures({ node }: Subject, until: string): Fix {
  const values = {
    POLICY: '/etc/crypto-policies/back-ends/apt-sequoia.config',
    DEFAULT: '/usr/share/apt/default-sequoia.config',
    EXPRESSION: `s/^signature.v3 *=.*/signature.v3 = ${until}/`,
  };
  const { POLICY, DEFAULT, EXPRESSION } = values;
  const guide = [sh`[ -e ${POLICY} ] || install -D -m 644 ${DEFAULT} ${POLICY}`, sh`sed -Ei ${EXPRESSION} ${POLICY}`];
  return {
    remedy: {
      title: `Accept version 3 signatures until ${until}`,
      changes: [{ type: 'host', node, script: { name: 'fix/allow-old-signatures', values }, guide, files: [POLICY] }],
      price: "They are still verified, but this holds for all of apt's sources.",
    },
    fix: 'A new key does not help: Debian 13 refuses that kind of signature from 2026-02-01.',
  };
}
