import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { defaultOf, labelOf, type NamedRow, ROWS } from '../src/settings/index.ts';

export const SETTINGS_PAGE = fileURLToPath(new URL('../docs/configuration.md', import.meta.url));

const line = (row: NamedRow): string =>
  `| \`${row.key}\` | ${row.flag ? `\`${labelOf(row)}\`` : ''} | ${defaultOf(row)} | ${row.help} |\n`;

/** The page, with its table of keys made again from the table of settings. */
export async function settingsPage(): Promise<string> {
  const table = ROWS.filter(({ key }) => key)
    .map(line)
    .join('');
  const page = (await readFile(SETTINGS_PAGE, 'utf8')).replace(
    /^(\| Key .*\n.*\n)(\|.*\n)+/m,
    (_, head: string) => head + table,
  );
  return format(page, { ...(await resolveConfig(SETTINGS_PAGE)), parser: 'markdown' });
}
