import type { Host } from '../../host/host.ts';
import { clockSections } from './sections/clock.ts';
import { certificates } from './sections/certificates.ts';
import { disks } from './sections/disks.ts';
import { externalEtcd, stackedEtcd } from './sections/etcd.ts';
import { binaries, identity, prerequisites } from './sections/identity.ts';
import { kubelet } from './sections/kubelet.ts';
import { manifests, patches } from './sections/manifests.ts';
import { cni, network } from './sections/network.ts';
import { lastRehearsal } from './sections/rehearsal.ts';
import { runtime } from './sections/runtime.ts';
import { hostScript, parseSections, type Section, type SectionResults } from './section.ts';

const TIMEOUT_SECONDS = 120;

/** What the cluster and the user say about where to look. All of it may be absent, as when the API is down. */
export interface Hints {
  criSocket?: string;
  certificatesDir?: string;
  patches?: string;
  etcdPaths?: string[];
}

export function hostSections(hints: Hints): Section[] {
  return [
    identity,
    binaries,
    prerequisites(hints.etcdPaths),
    network,
    cni,
    kubelet,
    manifests,
    patches(hints.patches),
    certificates,
    runtime(hints.criSocket),
    disks,
    stackedEtcd(hints.certificatesDir),
    externalEtcd,
    lastRehearsal,
  ];
}

/** Runs sections in one round trip. */
export async function runSections(host: Host, sections: readonly Section[]): Promise<SectionResults> {
  const { stdout } = await host.run(hostScript(sections), { timeoutSeconds: TIMEOUT_SECONDS });
  return parseSections(sections, stdout);
}

export function readHost(host: Host, hints: Hints): Promise<SectionResults> {
  const now = (): number => Date.now() / 1000;
  const [first, last] = clockSections(now(), now);
  return runSections(host, [first, ...hostSections(hints), last]);
}
