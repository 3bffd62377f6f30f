import {
  chooseRelease,
  endedOn,
  isSupportedMove,
  isWanted,
  newFaults,
  runningContainerd,
  runtimeOf,
  versionOfRelease,
} from '../../src/cluster/containerd.ts';
import { listOf } from '../../src/base/words.ts';
import { atLeast, minorOf } from '../../src/cluster/versions.ts';
import { type MaintenanceFacts, REMOVED_FEATURES, type RemovedFeature } from '../../src/model/maintenance.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { finding, hostsWith, nodesByName, type Sighting } from './support.ts';

type Read = [string, MaintenanceFacts][];

const STAY = 'Or stay on 1.x for now: --with containerd=1.7';

const REMOVED: Record<RemovedFeature, (on: string) => Pick<Draft, 'message' | 'fix'>> = {
  'schema-1': (on) => ({
    message: `Pods on ${on} use an image in Docker's schema 1, which containerd 2 cannot pull`,
    fix: `Build or push the image again with a current tool. ${STAY}`,
  }),
  'io-uring': (on) => ({
    message: `A container on ${on} uses io_uring, which containerd 2's default seccomp profile forbids`,
    fix: `Give its pod a seccomp profile that allows io_uring. If it has one, or works without io_uring, add --ignore maintenance. ${STAY}`,
  }),
  shim: (on) => ({
    message: `Containers on ${on} run under io.containerd.runtime.v1.linux, which containerd 2 cannot manage`,
    fix: `Set runtime_type to io.containerd.runc.v2, restart containerd, and restart these pods. ${STAY}`,
  }),
  deprecation: (on) => ({
    message: `containerd on ${on} reports the use of a feature that containerd 2 has removed`,
    fix: `See what to change:\n  sudo ctr deprecations list\nThen restart containerd, which clears the list. ${STAY}`,
  }),
};

const seen = (read: Read, textOf: (facts: MaintenanceFacts, node: string) => string | false | undefined): Sighting[] =>
  read.flatMap(([node, facts]) => {
    const text = textOf(facts, node);
    return text ? [{ node, text }] : [];
  });

function sources(read: Read): Draft[] {
  return [
    ...finding(
      seen(read, ({ tool }) => !tool && 'none of apt, dnf and yum'),
      (on) => ({
        severity: 'blocker',
        message: `--with finds no supported package tool on ${on}`,
        fix: 'Update it with an afterDrain hook. To go on and leave its packages as they are, add --ignore maintenance.',
      }),
    ),
    ...finding(
      read.flatMap(([node, { problems }]) => problems.map((text) => ({ node, text }))),
      (on) => ({
        severity: 'blocker',
        message: `Not every package source of ${on} could be read`,
        impact: 'What that source offers would be missed, and the node would look up to date.',
        fix: 'Repair or disable the source. To go on with what the others offer, add --ignore maintenance.',
      }),
    ),
  ];
}

/** The risks of the version that each node moves to. */
function moves(context: CheckContext, read: Read): Draft[] {
  const moving = read.flatMap(([node, { containerd: own }]) => {
    const to = context.maintenance?.get(node)?.containerd?.version;
    return to && own?.installed ? { ...own, node, from: versionOfRelease(own.installed), to } : [];
  });
  const each = (textsOf: (move: (typeof moving)[number]) => (string | false | undefined)[]): Sighting[] =>
    moving.flatMap((move) => textsOf(move).flatMap((text) => (text ? { node: move.node, text } : [])));
  const faults = each(({ from, to }) =>
    newFaults(from, to).map(
      ({ effect, fixedIn, number }) => `${to}: ${effect} (containerd#${number}; fixed in ${fixedIn})`,
    ),
  );
  const skips = each(({ from, to }) => [!isSupportedMove(from, to) && `${minorOf(from)} to ${minorOf(to)}`]);
  const ended = each(({ to }) => {
    const day = endedOn(to, context.snapshot.takenAt);
    return [day && `${minorOf(to)} ended on ${day}`];
  });
  const edited = each(({ isEdited, unfinished, config }) => [
    isEdited && !unfinished && `${config}, or a file of its systemd unit`,
  ]);
  return [
    ...REMOVED_FEATURES.flatMap((feature) =>
      finding(
        each(({ from, to, removed = [] }) =>
          removed.map(({ kind, detail }) => kind === feature && !atLeast(from, '2.0') && atLeast(to, '2.0') && detail),
        ),
        (on) => ({ severity: 'blocker', ...REMOVED[feature](on) }),
      ),
    ),
    ...finding(faults, (on) => ({
      severity: 'blocker',
      message: `The containerd that ${on} would get has a known fault`,
      fix: 'Add a source that has the fixed version, or name another: --with containerd=VERSION. If the fault does not affect you, or your distribution has fixed it, add --ignore maintenance.',
    })),
    ...finding(skips, (on) => ({
      severity: 'warning',
      message: `containerd on ${on} would skip a minor, which its project does not test`,
      fix: 'The new version is tested on each node before any drain. To move one minor at a time, name it: --with containerd=VERSION',
    })),
    ...finding(ended, (on) => ({
      severity: 'warning',
      message: `The containerd that ${on} would get no longer gets fixes from its project`,
      fix: 'Move to a newer minor afterwards, unless your distribution maintains this one.',
    })),
    ...finding(edited, (on) => ({
      severity: 'warning',
      message: `containerd's configuration on ${on} was edited after containerd started`,
      impact: 'The new version is compared with the file, so the edit takes effect with it.',
      fix: 'Undo the edit, or apply it first. Containers keep running:\n  sudo systemctl daemon-reload && sudo systemctl restart containerd',
    })),
  ];
}

function containerd(context: CheckContext, all: Read, wanted: true | string): Draft[] {
  const nodes = nodesByName(context);
  const runtimeOn = (name: string): string | undefined => {
    const node = nodes.get(name);
    return node && !runningContainerd(node) ? runtimeOf(node) : undefined;
  };
  const read = all.filter(([node, facts]) => !runtimeOn(node) && facts.containerd !== undefined);
  const unowned = seen(read, ({ containerd: own }) => !own?.package && (own?.program ?? 'no unit named containerd'));
  const lacking = seen(read, ({ containerd: own }) => {
    if (wanted === true || !own?.installed || chooseRelease(own, wanted, context.to, context.snapshot.takenAt))
      return false;
    const installed = versionOfRelease(own.installed);
    if (isWanted(installed, wanted) || atLeast(installed, wanted)) return false;
    const offers = own.offers.map(versionOfRelease).filter((offer) => !atLeast(installed, offer));
    return `${own.package} ${installed}\t${offers.length > 0 ? `on offer: ${listOf(offers)}` : 'nothing newer on offer'}`;
  });
  return [
    ...finding(unowned, (on) => ({
      severity: 'blocker',
      message: `No package owns the containerd of ${on}, so --with cannot move it`,
      fix: 'Replace it with an afterDrain hook. To go on and leave it as it is there, add --ignore maintenance.',
    })),
    ...finding(lacking, (on) => ({
      severity: 'blocker',
      message: `No package source of ${on} offers containerd ${String(wanted)}`,
      fix: 'Add a source that has it under the same package name, or ask for a version that is on offer.',
    })),
    ...moves(context, read),
    ...finding(
      seen(all, (_, node) => runtimeOn(node)),
      (on) => ({
        severity: 'warning',
        message: `The runtime of ${on} is not containerd, and stays as it is`,
        fix: 'An afterDrain hook can upgrade it.',
      }),
    ),
  ];
}

export const maintenance: Check = {
  id: 'maintenance',
  title: "containerd and the OS's updates can be installed",
  looksAt:
    "With --with containerd or os: each node's package tool and sources, the package that owns containerd, its releases on offer and their known faults, and what pods use that containerd 2 has removed. Before any drain, a run also compares the new containerd's settings with the old one's, and starts it.",
  why: 'A source that cannot be read looks like one with no updates, and a containerd that refuses its configuration leaves a drained node without a runtime.',
  fix: 'Repair the source, or name a version that is on offer. A runtime that no package owns can be replaced by an afterDrain hook.',
  needs: ['nodes', 'hosts'],
  askedFor: (settings) => Boolean(settings.with?.containerd ?? settings.with?.os),
  run(context) {
    const hosts = hostsWith(context, context.chosen, 'maintenance', 'the updates on offer');
    const read: Read = hosts.map(([node, host]) => [node, host.maintenance]);
    const wanted = context.settings.with?.containerd;
    const drivers = context.settings.with?.reboot === 'always' ? [] : seen(read, ({ updates }) => updates?.gpuDriver);
    const mismatch = finding(drivers, (on) => ({
      severity: 'blocker',
      message: `The OS's updates on ${on} include NVIDIA's driver, which needs a reboot`,
      impact: 'New GPU pods would fail with "Driver/library version mismatch".',
      fix: "Add reboot=always to --with, or hold the driver's packages.",
    }));
    return [...sources(read), ...mismatch, ...(wanted ? containerd(context, read, wanted) : [])];
  },
};
