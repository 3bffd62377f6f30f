import { createHash } from 'node:crypto';
import { copyFile, mkdir, mkdtemp, realpath, rename, rm, stat, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { $, writeTree } from '../shell.ts';

const OCI = 'application/vnd.oci.image';

export interface Blob {
  mediaType: string;
  digest: string;
  size: number;
}

/** Each maps a path in the image to: a file to copy, a script's text, a link's target. */
export interface LayerContent {
  files?: Record<string, string>;
  scripts?: Record<string, string>;
  links?: Record<string, string>;
}

/** A folder laid out so that a web server can serve it as an image registry. */
export class Registry {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  async addLayer({ files = {}, scripts = {}, links = {} }: LayerContent): Promise<Blob> {
    await mkdir(join(this.folder, 'blobs'), { recursive: true });
    const tree = await mkdtemp(join(this.folder, 'layer-'));
    for (const path of Object.keys({ ...files, ...links })) await mkdir(dirname(join(tree, path)), { recursive: true });
    for (const [path, source] of Object.entries(files)) await copyFile(await realpath(source), join(tree, path));
    for (const [path, target] of Object.entries(links)) await symlink(target, join(tree, path));
    await writeTree(tree, scripts);

    const archive = `${tree}.tar`;
    await $({ cwd: tree })`tar --create --mtime=@0 --sort=name --file ${archive} *`;
    const digest = `sha256:${(await $`openssl sha256 -r ${archive}`.text()).split(' ')[0]}`;
    const { size } = await stat(archive);
    await rename(archive, join(this.folder, 'blobs', digest));
    await rm(tree, { recursive: true });
    return { mediaType: `${OCI}.layer.v1.tar`, digest, size };
  }

  /** `reference` has no host: `pause:3.10`. */
  async addImage(reference: string, layers: Blob[], entrypoint?: string[]): Promise<void> {
    const config = await this.addJson('config', {
      architecture: 'amd64',
      os: 'linux',
      // The label gives each tag an image ID of its own.
      config: { Env: ['PATH=/usr/local/bin:/usr/sbin:/bin'], Entrypoint: entrypoint, Labels: { lab: reference } },
      rootfs: { type: 'layers', diff_ids: layers.map((layer) => layer.digest) },
    });
    const manifest = { schemaVersion: 2, mediaType: `${OCI}.manifest.v1+json`, config, layers };
    await this.addJson('manifest', manifest);
    await writeTree(this.folder, { [`manifests/${reference.replace(':', '/')}`]: JSON.stringify(manifest) });
  }

  private async addJson(kind: string, value: object): Promise<Blob> {
    const text = JSON.stringify(value);
    const digest = `sha256:${createHash('sha256').update(text).digest('hex')}`;
    await writeTree(this.folder, { [`blobs/${digest}`]: text });
    return { mediaType: `${OCI}.${kind}.v1+json`, digest, size: Buffer.byteLength(text) };
  }
}
