import { retry } from 'zx';
import { kubectl } from './access.ts';

/** Applies a network plugin's manifest as its guide would have a user do. */
export async function applyCni(manifest: string): Promise<void> {
  // A manifest may hold objects of kinds that it also defines, which a later try finds served.
  await retry(3, '2s', async () => {
    const apply = ['apply', '--filename', manifest];
    await kubectl(apply).catch(async (error: unknown) => {
      // An operator's definitions are too large for the annotation that a client-side apply writes.
      if (!String(error).includes('Too long')) throw error;
      await kubectl([...apply, '--server-side', '--force-conflicts']);
    });
  });
}
