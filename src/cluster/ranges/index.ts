import { span, widen, type Cidr } from './cidr.ts';
import { groupBy, unique } from '../../base/collections.ts';
import type { AddressRange } from '../../model/plan.ts';
import type { ClusterRange } from './cluster-range.ts';
import type { NodeAddress } from './hosts.ts';
import { addressLayout, rangesCollide } from './layout.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { count, listOf } from '../../base/words.ts';

/** The most rows of nodes, and of routes, that a picture can show. */
const MOST_ROWS = 12;

/** A row for something outside the cluster, with the cluster's ranges that it meets. */
type HostRow = Omit<AddressRange, 'overlaps'> & { meets: ClusterRange[] };

const subnetOf = ({ network, address }: NodeAddress): Cidr => network ?? address;

/** By subnet where that is known; else, or where there are too many, by wider and wider blocks. */
function groupNodes(nodes: NodeAddress[]): NodeAddress[][] {
  let groups = groupBy(nodes, (node) => (node.network ?? widen(node.address, node.address.bits * 0.75)).text);
  for (const share of [0.5, 0.25, 0]) {
    if (groups.size > MOST_ROWS) groups = groupBy(nodes, ({ address }) => widen(address, address.bits * share).text);
  }
  return [...groups.values()];
}

function nodeRow(group: NodeAddress[], ranges: ClusterRange[]): HostRow {
  const names = unique(group.map(({ node }) => node));
  return {
    use: 'nodes',
    cidr: group.map(subnetOf).reduce(span).text,
    source: `${names.length === 1 ? 'node' : 'nodes'} ${listOf(names, 3)}`,
    meets: ranges.filter((range) => group.some((node) => range.isUsedAt(subnetOf(node)))),
  };
}

/** The ranges of pods, Services, nodes and host routes, summed up for a reader, with what each collides with. */
export function addressRanges(snapshot: Snapshot): AddressRange[] {
  const { ranges, nodes, networks } = addressLayout(snapshot);
  const nodeSubnets = new Set(nodes.map((node) => subnetOf(node).text));
  const routeRows = networks
    .filter(({ cidr }) => !nodeSubnets.has(cidr.text))
    .map(({ cidr, label, nodes: hosts }): HostRow => ({
      use: 'route',
      cidr: cidr.text,
      source: `${label} on ${hosts.size === 1 ? [...hosts].join('') : count(hosts.size, 'node')}`,
      meets: ranges.filter((range) => range.isUsedAt(cidr)),
    }))
    .sort((left, right) => right.meets.length - left.meets.length);
  const hostRows = [...groupNodes(nodes).map((group) => nodeRow(group, ranges)), ...routeRows.slice(0, MOST_ROWS)];

  const sources = (items: { source: string }[]): string[] => unique(items.map(({ source }) => source));
  return [
    ...ranges.map((range) => ({
      use: range.use,
      cidr: range.cidr.text,
      source: range.source,
      overlaps: sources([
        ...ranges.filter((other) => rangesCollide(range, other)),
        ...hostRows.filter(({ meets }) => meets.includes(range)),
      ]),
    })),
    ...hostRows.map(({ meets, ...row }) => ({ ...row, overlaps: sources(meets) })),
  ];
}
