import { existsSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { lostSettings } from '../../../preflight/addons/upgrade/comparison.ts';
import { calico } from '../../../src/addons/calico/index.ts';
import { calicoInstall, operatorCrdFile } from '../../../src/addons/calico/install.ts';
import { compare } from '../../../src/addons/merge/carry.ts';
import { isCrd, withoutDefaults } from '../../../src/addons/merge/objects.ts';
import { compareVersions } from '../../../src/cluster/versions.ts';
import { openReleases } from '../../../src/read/addon-releases.ts';
import { snapshot } from '../../support/index.ts';
import { applied } from '../network/support.ts';
import { containersIn, type Item } from './support.ts';

/** Holds vVERSION/manifests/ of two releases or more. */
const FOLDER = process.env.CALICO_RELEASES ?? '';
const FILES = [
  'calico',
  'calico-vxlan',
  'calico-typha',
  'calico-bpf',
  'calico-policy-only',
  'calico-etcd',
  'canal',
  'canal-etcd',
];

function edited(objects: Item[]): Item[] {
  const copies = structuredClone(objects);
  for (const container of containersIn(copies)) {
    container.image = container.image.replace(/^.*\//, 'mirror.example/');
    container.env = [...(container.env ?? []), { name: 'MINE', value: '1' }];
  }
  for (const { data } of copies.filter(({ kind }) => kind === 'ConfigMap'))
    data.cni_network_config = data.cni_network_config.replace('"log_level": "info"', '"log_level": "debug"');
  return copies.map(withoutDefaults);
}

/** The order of variables and the layout of JSON mean nothing. */
function meaning(objects: Item[]): Item[] {
  const copies = structuredClone(objects);
  for (const { env } of containersIn(copies)) env?.sort((one, other) => one.name.localeCompare(other.name));
  for (const { data } of copies.filter(({ kind }) => kind === 'ConfigMap'))
    data.cni_network_config = data.cni_network_config.replace(/\s/g, '');
  return copies.map((each) => ({ ...each, rules: undefined }));
}

describe.skipIf(!existsSync(FOLDER))("Calico's own manifests, from the folder that CALICO_RELEASES names", () => {
  it.each([...FILES, 'tigera-operator'])(
    '%s.yaml with edits becomes each later release with the same edits',
    async (name) => {
      const [file, by] = [`${name}.yaml`, name === 'tigera-operator' ? 'operator' : 'manifest'] as const;
      const crdFile = (release: string) => (by === 'operator' ? operatorCrdFile(release, false) : undefined);
      const source = await openReleases(calico, { file, crdFile }, FOLDER);
      const releases: Item[][] = [];
      for (const version of source.offered!.toSorted(compareVersions)) {
        const objects = await source.read(version, { withCrds: true });
        expect(objects.some(isCrd), version).toBe(!name.includes('etcd'));
        if (by === 'manifest')
          expect(calicoInstall(snapshot({ add: applied(objects) }))).toMatchObject({ file, version });
        releases.push(objects.filter((each) => !isCrd(each)));
      }
      expect(releases.length).toBeGreaterThan(1);
      for (const [index, base] of releases.entries()) {
        for (const next of releases.slice(index + 1)) {
          const { after, ...comparison } = compare(calico, { base, next }, edited(base));
          expect([comparison.conflicts, lostSettings(calico, {} as never, comparison, file)]).toEqual([[], []]);
          expect(meaning(after)).toEqual(meaning(edited(next)));
        }
      }
    },
  );
});
