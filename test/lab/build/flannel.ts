import { link, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { BUSYBOX_IMAGE, VERSIONS, cached } from '../layout.ts';
import { $, writeTree } from '../shell.ts';
import { goStage } from './go.ts';
import { images } from './images.ts';
import { Registry, type Blob } from './registry.ts';
import { codeOf, fingerprint, type Stage } from './stage.ts';

const VERSION = 'v0.28.4';
const MODULE = 'github.com/flannel-io/flannel';

export const flannel = goStage('flannel', {
  version: VERSION,
  programs: { flanneld: MODULE },
  variables: { [`${MODULE}/pkg/version.Version`]: VERSION },
  // Only a backend that the lab does not use needs this module, which not every proxy has at the version asked for.
  replace: { 'github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common': 'v1.3.218' },
  cgo: true,
});

export const FLANNEL_ARCHIVE = cached('flannel-image', 'flannel.tar');

async function manifestOf(registry: string, reference: string): Promise<{ config: Blob; layers: Blob[] }> {
  return JSON.parse(await readFile(join(registry, 'manifests', reference.replace(':', '/')), 'utf8'));
}

const pathOf = (blob: Blob): string => `blobs/${blob.digest}`;

/** An archive as `docker save` writes one: flanneld, with kube-proxy's libraries and iptables, and busybox's shell. */
export const flannelImage: Stage = {
  name: 'flannel-image',
  recipe: [codeOf('flannel.ts'), fingerprint(flannel), fingerprint(images)],
  async make(folder) {
    const proxy = await manifestOf(cached(images.name), `kube-proxy:v${VERSIONS[0]}`);
    const busybox = await manifestOf(cached(images.name), BUSYBOX_IMAGE.replace('registry.k8s.io/', ''));
    const borrowed = [...proxy.layers.slice(0, -1), ...busybox.layers.slice(-1)];

    const registry = new Registry(folder);
    const own = await registry.addLayer({ files: { 'opt/bin/flanneld': cached(flannel.name, 'flanneld') } });
    for (const layer of borrowed) await link(cached(images.name, pathOf(layer)), join(folder, pathOf(layer)));
    await registry.addImage(`flannel:${VERSION}`, [...borrowed, own], ['/opt/bin/flanneld']);

    const { config, layers } = await manifestOf(folder, `flannel:${VERSION}`);
    const index = [
      { Config: pathOf(config), RepoTags: [`registry.k8s.io/lab/flannel:${VERSION}`], Layers: layers.map(pathOf) },
    ];
    await writeTree(folder, { 'manifest.json': JSON.stringify(index) });
    await $({ cwd: folder })`tar --create --file ${FLANNEL_ARCHIVE} manifest.json blobs`;
  },
};
