import { cleanLine } from '../clean.ts';
import { paint, type Style } from '../style.ts';

const GAP = '   ';

/** Aligns rows of cells. A row's last cell widens no column, so a plain line can stand among the rows. */
function table(rows: readonly (readonly string[])[], indent = 0): string[] {
  const cleaned = rows.map((row) => row.map(cleanLine));
  const widths: number[] = [];
  for (const row of cleaned) {
    row.slice(0, -1).forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  }
  return cleaned.map((row) => {
    const cells = row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    return (' '.repeat(indent) + cells.join(GAP)).trimEnd();
  });
}

export function headedTable(style: Style, columns: string[], rows: string[][], indent: number): string[] {
  if (rows.length === 0) return [];
  return table([columns, ...rows], indent).map((line, index) => (index === 0 ? paint(style, 'dim', line) : line));
}

/** Aligns lines whose cells are separated by tabs. */
export function tabbed(lines: readonly string[], indent = 0): string[] {
  const rows = lines.map((line) => line.split('\t'));
  return table(rows, indent);
}
