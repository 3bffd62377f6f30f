import { readFile } from 'node:fs/promises';
import { expect, it } from 'vitest';
import { CHECKS_PAGE, checksPage } from '../../../scripts/checks-page.ts';

it('keeps docs/checks.md current (if not, run: npx tsx scripts/docs.ts)', async () => {
  expect(await readFile(CHECKS_PAGE, 'utf8')).toBe(await checksPage());
});
