import { writeFile } from 'node:fs/promises';
import { format, resolveConfig } from 'prettier';
import { jsonSchema } from '../src/config/schema.ts';
import { CHECKS_PAGE, checksPage } from './checks-page.ts';
import { SETTINGS_PAGE, settingsPage } from './settings-page.ts';

const SCHEMA = 'upgrade.schema.json';

await writeFile(CHECKS_PAGE, await checksPage());
await writeFile(SETTINGS_PAGE, await settingsPage());
await writeFile(
  SCHEMA,
  await format(JSON.stringify(jsonSchema()), { ...(await resolveConfig(SCHEMA)), parser: 'json' }),
);
