import { count, listOf } from '../../src/base/words.ts';
import { apiVersions, isBehind, type NodeVersions, nodeVersionsOf } from '../../src/cluster/node-versions.ts';
import { compareVersions, minorNumber, minorOf } from '../../src/cluster/versions.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { seenOn } from '../hosts/support.ts';
import { allowedKubeletLag, NEWEST_COVERED, OLDEST_COVERED, OLDEST_PACKAGED } from './coverage.ts';

type Rule = (context: CheckContext, nodeVersions: NodeVersions[]) => Draft | undefined;

const about = (nodeVersions: NodeVersions[], describe: (versions: NodeVersions) => string): ReturnType<typeof seenOn> =>
  seenOn(nodeVersions.map((each) => ({ node: each.name, text: describe(each) })));

const downgrade: Rule = ({ snapshot, to }, nodeVersions) => {
  const running = apiVersions(snapshot, nodeVersions)?.newest;
  // A bare minor means any of its patches.
  if (!running || compareVersions(to, running) >= 0 || to === minorOf(running)) return undefined;
  return {
    severity: 'blocker',
    message: `${to} is older than the control plane, which runs ${running}`,
    ...about(
      nodeVersions.filter((each) => each.controlPlane),
      (each) => `API server ${each.apiServer}`,
    ),
    impact: 'kubeadm and etcd cannot be downgraded in place.',
    fix: `Choose ${running} or later. To undo an upgrade that this tool made:\n  upgrade rollback`,
  };
};

const planesLeftBehind: Rule = ({ chosen, to }, nodeVersions) => {
  const left = nodeVersions.filter(
    (each) => each.controlPlane && !chosen.has(each.name) && isBehind(each.apiServer, to),
  );
  if (left.length === 0) return undefined;
  const found = about(left, (each) => `API server ${each.apiServer}`);
  const fix = 'Upgrade every control plane first, by adding:\n  --node control-plane';
  if (left.some((each) => minorNumber(to) - minorNumber(each.apiServer ?? to) > 1)) {
    return { severity: 'blocker', message: `API servers would be more than one minor apart at ${to}`, ...found, fix };
  }
  const waiting = nodeVersions.filter((each) => chosen.has(each.name) && isBehind(each.kubelet, to));
  const workers = waiting.filter((each) => !each.controlPlane).map(({ name }) => name);
  if (workers.length > 0) {
    const message = `The kubelet of ${listOf(workers)} cannot move to ${to} before every API server has`;
    return { severity: 'blocker', message, ...found, fix };
  }
  if (waiting.length === 0) return undefined;
  const message = `The kubelet of ${listOf(waiting.map(({ name }) => name))} waits for the other control planes`;
  return {
    severity: 'info',
    message,
    ...found,
    fix: `Its components move to ${to} now. Run apply again with the others to finish.`,
  };
};

const kubeletsTooOld: Rule = ({ to, from }, nodeVersions) => {
  const lag = allowedKubeletLag(minorNumber(to));
  const old = nodeVersions.filter((each) => each.kubelet && minorNumber(to) - minorNumber(each.kubelet) > lag);
  // Once the control plane is at the target, upgrading these kubelets is the fix.
  if (old.length === 0 || !isBehind(from, to)) return undefined;
  return {
    severity: 'blocker',
    message: `${count(old.length, 'kubelet')} would be more than ${count(lag, 'minor')} behind ${to}`,
    ...about(old, (each) => `kubelet ${each.kubelet}`),
    impact: 'kubeadm refuses to move the control plane that far ahead.',
    fix: `Bring them up to the control plane first:\n  upgrade apply --to ${from}`,
  };
};

const kubeletsAhead: Rule = ({ snapshot, from, to }, nodeVersions) => {
  const onDisk = (each: NodeVersions): string | undefined => snapshot.hosts?.[each.name]?.binaries?.kubelet;
  const minorOfKubelet = (each: NodeVersions): number =>
    Math.max(minorNumber(each.kubelet ?? from), minorNumber(onDisk(each) ?? from));
  const ahead = nodeVersions.filter((each) => minorOfKubelet(each) > minorNumber(from));
  if (ahead.length === 0) return undefined;
  const beyondTarget = ahead.some((each) => minorOfKubelet(each) > minorNumber(to));
  return {
    severity: beyondTarget ? 'blocker' : 'warning',
    message: `${count(ahead.length, 'node has', 'nodes have')} a kubelet newer than the API server, which is ${from}`,
    ...about(ahead, (each) => `running ${each.kubelet}\ton disk ${onDisk(each) ?? 'unknown'}`),
    impact: beyondTarget
      ? `Even at ${to} the API server would be older, which the skew policy forbids.`
      : 'Until the control plane has moved, a restart or reboot there runs an unsupported kubelet.',
    fix: `Install kubelet ${minorOf(from)} there again and hold the package, so that system updates leave it alone.`,
  };
};

const unpackaged: Rule = ({ to, settings }) => {
  if (!isBehind(to, OLDEST_PACKAGED) || settings.binaries) return undefined;
  return {
    severity: 'warning',
    message: `pkgs.k8s.io has no packages for ${minorOf(to)}, so apply cannot make this hop`,
    evidence: [`oldest minor served\t${OLDEST_PACKAGED}`],
    fix: `The checks still hold. Upgrade to 1.23 by hand with the release binaries; apply can take over from there.`,
  };
};

const beyondTables: Rule = ({ from, to }) => {
  const tooNew = minorNumber(to) > minorNumber(NEWEST_COVERED);
  if (!tooNew && !isBehind(from, OLDEST_COVERED)) return undefined;
  return {
    severity: 'warning',
    message: `${minorOf(tooNew ? to : from)} is ${tooNew ? 'newer' : 'older'} than the versions that these checks know`,
    evidence: [`fact tables cover\t${OLDEST_COVERED} to ${NEWEST_COVERED}`],
    impact: 'Flags and APIs that it removes may go unnoticed.',
    fix: "Read that release's urgent upgrade notes, and see whether a newer kubeadm-upgrade is out.",
  };
};

const RULES = [downgrade, planesLeftBehind, kubeletsTooOld, kubeletsAhead, unpackaged, beyondTables];

export const versionSkew: Check = {
  id: 'version-skew',
  title: 'Versions stay within the skew policy',
  looksAt:
    'The version of each API server and kubelet, running and on disk, against the target and the nodes that you chose.',
  why: 'API servers may be one minor apart. A kubelet may never be newer than an API server, and kubeadm lets it be three minors older at most (one, before 1.29). Nothing can be downgraded in place.',
  fix: 'Upgrade every control plane before any worker, and bring old kubelets up to the control plane before it moves again.',
  needs: ['nodes'],
  uses: ['pods', 'hosts'],
  perHop: true,
  run(context) {
    const nodeVersions = nodeVersionsOf(context.snapshot);
    return RULES.flatMap((rule) => rule(context, nodeVersions) ?? []);
  },
};
