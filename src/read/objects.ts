import { walkFile } from './walk.ts';

/** Every Kubernetes object in a manifest or a dump, as written, with lists taken apart. */
export async function readObjects(path: string): Promise<Record<string, unknown>[]> {
  const objects: Record<string, unknown>[] = [];
  await walkFile(path, { object: (object) => void objects.push(object) });
  return objects;
}
