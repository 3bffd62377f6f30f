import { writeFile } from 'node:fs/promises';
import { CHECKS_PAGE, checksPage } from './checks-page.ts';

await writeFile(CHECKS_PAGE, await checksPage());
