import {
  chooseRelease,
  isWanted,
  runningContainerd,
  runtimeOf,
  versionOfRelease,
} from '../../src/cluster/containerd.ts';
import { listOf } from '../../src/base/words.ts';
import { atLeast, minorOf, nextMinor } from '../../src/cluster/versions.ts';
import type { MaintenanceFacts } from '../../src/model/maintenance.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { finding, hostsWith, nodesByName, type Sighting } from './support.ts';

type Read = [string, MaintenanceFacts][];

/** containerd's project supports a move to the next minor, and these. Source: its RELEASES.md. */
const LONGER_MOVES = ['1.6 2.0', '1.7 2.0', '1.7 2.3'];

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
        message: `--with can drive no package tool on ${on}`,
        fix: 'Update it with an afterDrain hook. To go on and leave its packages as they are, add --ignore maintenance.',
      }),
    ),
    ...finding(
      read.flatMap(([node, { problems }]) => problems.map((text) => ({ node, text }))),
      (on) => ({
        severity: 'blocker',
        message: `Not every package source of ${on} could be read`,
        impact: 'What that source offers would be missed, and the node would pass for up to date.',
        fix: 'Mend or disable the source. To go on with what the others offer, add --ignore maintenance.',
      }),
    ),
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
    if (wanted === true || !own?.installed || chooseRelease(own, wanted, context.to)) return false;
    const installed = versionOfRelease(own.installed);
    if (isWanted(installed, wanted) || atLeast(installed, wanted)) return false;
    const offers = own.offers.map(versionOfRelease).filter((offer) => !atLeast(installed, offer));
    return `${own.package} ${installed}\t${offers.length > 0 ? `on offer: ${listOf(offers)}` : 'nothing newer on offer'}`;
  });
  const leaps = seen(read, ({ containerd: own }, node) => {
    const move = context.maintenance?.get(node)?.containerd;
    if (!move || !own?.installed) return false;
    const [from, to] = [minorOf(versionOfRelease(own.installed)), minorOf(move.version)];
    return ![from, nextMinor(from)].includes(to) && !LONGER_MOVES.includes(`${from} ${to}`) && `${from} to ${to}`;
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
    ...finding(leaps, (on) => ({
      severity: 'warning',
      message: `containerd on ${on} would skip a minor, which its project does not test`,
      fix: 'The new one is tried on each configuration before any drain. To go a minor at a time, name one: --with containerd=VERSION',
    })),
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
    "With --with containerd or os: each node's package tool and sources, the package that owns containerd, and its releases on offer. Before any drain, a run also starts the new containerd on the node's configuration.",
  why: 'A source that cannot be read looks like one with no updates, and a containerd that refuses its configuration leaves a drained node without a runtime.',
  fix: 'Mend the source, or name a version that is on offer. A runtime that no package owns can be replaced by an afterDrain hook.',
  needs: ['nodes', 'hosts'],
  askedFor: (settings) => Boolean(settings.with?.containerd ?? settings.with?.os),
  run(context) {
    const hosts = hostsWith(context, context.chosen, 'maintenance', 'the updates on offer');
    const read: Read = hosts.map(([node, host]) => [node, host.maintenance]);
    const wanted = context.settings.with?.containerd;
    return [...sources(read), ...(wanted ? containerd(context, read, wanted) : [])];
  },
};
