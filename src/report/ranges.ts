/** Places address ranges on one axis. To scale, a /24 beside a /12 would be too thin to see. */
import ipaddr from 'ipaddr.js';
import { groupBy, isDefined, unique } from '../base/collections.ts';
import type { AddressRange } from '../model/plan.ts';
import { count, listOf } from '../base/words.ts';
import { aside, type Bar, type Content, table } from './document.ts';

type Span = Omit<Bar, 'style'>;

interface Extent {
  family: 'IPv4' | 'IPv6';
  start: bigint;
  /** The first address after it. */
  end: bigint;
  /** Several, where neighbours of one kind share a row. */
  ranges: [AddressRange, ...AddressRange[]];
}

interface RangeRow extends Span {
  ranges: Extent['ranges'];
}

interface RangeLayout {
  family: Extent['family'];
  rows: RangeRow[];
  /** Where colliding ranges meet. */
  clashes: Span[];
  /** How many ranges found no room. Those that overlap are dropped last. */
  omitted: number;
}

const MOST_ROWS = 24;
const GAP_WEIGHT = 2;

const compare = (left: bigint, right: bigint): number => Number(left > right) - Number(left < right);
const inAddressOrder = (left: Extent, right: Extent): number =>
  compare(left.start, right.start) || compare(right.end, left.end);
const collides = (extent: Extent): boolean => extent.ranges[0].overlaps.length > 0;

export function layOutRanges(ranges: AddressRange[]): RangeLayout[] {
  const extents = ranges.map(extentOf).filter(isDefined).sort(inAddressOrder);
  return [...groupBy(extents, (extent) => extent.family)].map(([family, all]) => {
    const merged = all.length > MOST_ROWS ? mergeNeighbours(all) : all;
    const sorted = merged.toSorted((left, right) => priority(right) - priority(left));
    const shown = sorted.slice(0, MOST_ROWS).sort(inAddressOrder);
    const spanOf = createScale(shown);
    return {
      family,
      rows: shown.map((extent) => ({ ...spanOf(extent), ranges: extent.ranges })),
      clashes: shown.filter((inner) => shown.some((outer) => clashesWithin(inner, outer))).map(spanOf),
      omitted: sorted.slice(MOST_ROWS).flatMap((extent) => extent.ranges).length,
    };
  });
}

function priority(extent: Extent): number {
  const { use } = extent.ranges[0];
  return Number(collides(extent)) + (use === 'pods' || use === 'services' ? 2 : 0);
}

function extentOf(range: AddressRange): Extent | undefined {
  if (!ipaddr.isValidCIDR(range.cidr)) return undefined;
  const [address, prefix] = ipaddr.parseCIDR(range.cidr);
  const bytes = address.toByteArray();
  const value = bytes.reduce((sum, byte) => (sum << 8n) + BigInt(byte), 0n);
  const size = 1n << BigInt(bytes.length * 8 - prefix);
  const start = value - (value % size);
  return { family: address.kind() === 'ipv4' ? 'IPv4' : 'IPv6', start, end: start + size, ranges: [range] };
}

/** Thousands of nodes become one row, as long as nothing else lies between them and they overlap the same ranges. */
function mergeNeighbours(sorted: Extent[]): Extent[] {
  const kindOf = ({ ranges: [{ use, overlaps }] }: Extent): string => `${use} ${overlaps.join()}`;
  const merged: Extent[] = [];
  for (const extent of sorted) {
    const last = merged.at(-1);
    if (last && kindOf(last) === kindOf(extent)) {
      last.ranges.push(...extent.ranges);
      if (extent.end > last.end) last.end = extent.end;
    } else merged.push({ ...extent, ranges: [...extent.ranges] });
  }
  return merged;
}

/** Two CIDR ranges meet only when one holds the other, so a clash is as wide as the inner one. */
function clashesWithin(inner: Extent, outer: Extent): boolean {
  if (inner === outer || inner.start < outer.start || inner.end > outer.end) return false;
  return outer.ranges.some((range) => inner.ranges[0].overlaps.includes(range.source));
}

/** Keeps the order of all edges. The part between two edges is as wide as the root of its size in bits. */
function createScale(extents: Extent[]): (extent: Extent) => Span {
  const edges = unique(extents.flatMap(({ start, end }) => [start, end])).sort(compare);
  const positions = new Map<bigint, number>();
  let total = 0;
  edges.forEach((edge, index) => {
    positions.set(edge, total);
    const next = edges[index + 1];
    if (next === undefined) return;
    const isUsed = extents.some(({ start, end }) => start <= edge && edge < end);
    total += isUsed ? 1 + Math.sqrt(Math.log2(Number(next - edge))) : GAP_WEIGHT;
  });
  const at = (edge: bigint): number => (positions.get(edge) ?? 0) / total;
  return ({ start, end }) => ({ from: at(start), to: at(end) });
}

const USES: Record<AddressRange['use'], string> = {
  pods: 'Pods',
  services: 'Services',
  nodes: 'Nodes',
  route: 'Route',
};

function cellsOf({ ranges }: RangeRow): string[] {
  const [{ use, overlaps }] = ranges;
  const cidrs = unique([ranges[0].cidr, ranges.at(-1)?.cidr]).join(' … ');
  const clash = overlaps.length > 0 ? `. ✖ Overlaps ${listOf(overlaps, 3)}` : '';
  return [USES[use], `\`${cidrs}\``, listOf(unique(ranges.map((range) => range.source)), 3) + clash];
}

export function rangeChart(ranges: AddressRange[]): Content {
  const layouts = layOutRanges(ranges);
  const charts = layouts.map(({ rows, clashes, omitted }) => {
    const distinct = [...new Map(clashes.map((span) => [`${span.from} ${span.to}`, span])).values()];
    const bars = rows.map(({ from, to, ranges: [{ use, overlaps }] }) => {
      const own = distinct.filter((span) => overlaps.length > 0 && span.from >= from && span.to <= to);
      return [...own.map((span) => ({ ...span, style: 'clash' })), { from, to, style: `bar ${use}` }];
    });
    return [
      table(['Use', 'Range', 'From'], rows.map(cellsOf), bars),
      omitted > 0 && aside(`Not drawn: ${count(omitted, 'more range')}.`),
    ];
  });
  const key = layouts.some(({ clashes }) => clashes.length > 0)
    ? ' A red band marks addresses that are in two ranges.'
    : '';
  return (
    layouts.length > 0 && [
      charts,
      aside(`Addresses rise from left to right. The order is exact; the widths are not to scale.${key}`),
    ]
  );
}
