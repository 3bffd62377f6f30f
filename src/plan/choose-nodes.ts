import { isWindows, nameOf } from '../model/cluster.ts';
import { UsageError } from '../model/errors.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Standing } from '../model/standing.ts';
import { listOf } from '../model/words.ts';

function groupNamed(name: string, standings: readonly Standing[]): Standing[] | undefined {
  if (name === 'cp' || name === 'control-plane') return standings.filter((each) => each.controlPlane);
  return name === 'workers' ? standings.filter((each) => !each.controlPlane) : undefined;
}

/** The nodes that `--node` names; every Linux node without it. A node's own name wins over a group's. */
export function chooseNodes(
  snapshot: Snapshot,
  standings: readonly Standing[],
  names: readonly string[] = [],
): Set<string> {
  const known = new Set(standings.map(({ name }) => name));
  if (names.length === 0) return known;
  return new Set(
    names.flatMap((name) => {
      if (known.has(name)) return [name];
      const group = groupNamed(name, standings);
      if (group?.length) return group.map((each) => each.name);
      if (snapshot.resources.nodes?.some((node) => nameOf(node) === name && isWindows(node))) {
        throw new UsageError(`${name} is a Windows node, which this tool leaves alone; upgrade it by hand.`);
      }
      const choices = known.size > 0 ? `choose from ${listOf([...known], 8)}` : 'the input lists no nodes';
      throw new UsageError(`There is no ${group ? `node among the ${name}` : `node named "${name}"`}; ${choices}.`);
    }),
  );
}
