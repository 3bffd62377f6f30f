import { copyFile, link, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { groupBy } from '../../../src/base/collections.ts';
import { minorOf } from '../../../src/cluster/versions.ts';
import { PACKAGES, VERSIONS, cached, program } from '../layout.ts';
import { $, together, writeTree } from '../shell.ts';
import { keys } from './keys.ts';
import { publishDebs, publishRpms, type Package } from './repository.ts';
import { codeOf, fingerprint, type Stage } from './stage.ts';
import { PACKAGE_FILES } from './units.ts';

const packagesOf = (versions: string[], revision: string): Package[] =>
  versions.flatMap((version) =>
    PACKAGES.map((name) => ({
      name,
      version: `${version}-${revision}`,
      files: { [`usr/bin/${name}`]: program(version, name) },
      texts: PACKAGE_FILES[name],
    })),
  );

async function publishMinor(folder: string, versions: string[]): Promise<void> {
  const [deb, rpm] = [join(folder, 'deb'), join(folder, 'rpm')];
  await together([publishDebs(deb, packagesOf(versions, '1.1')), publishRpms(rpm, packagesOf(versions, '150500.1.1'))]);
  for (const key of [join(deb, 'Release.key'), join(rpm, 'repodata/repomd.xml.key')])
    await copyFile(cached('keys/signer.asc'), key);
}

async function publishBinaries(folder: string, version: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  for (const name of PACKAGES) {
    await link(program(version, name), join(folder, name));
    const [checksum = ''] = (await $`openssl sha256 -r ${join(folder, name)}`.text()).split(' ');
    await writeTree(folder, { [`${name}.sha256`]: checksum });
  }
}

/** What pkgs.k8s.io and dl.k8s.io serve: a signed deb and rpm repository for each minor, and the plain binaries. */
export const packages: Stage = {
  name: 'packages',
  recipe: [codeOf('packages.ts', 'repository.ts', 'units.ts'), VERSIONS, fingerprint(keys)],
  async make(folder) {
    for (const [minor, versions] of groupBy(VERSIONS, minorOf))
      await publishMinor(join(folder, `core:/stable:/v${minor}`), versions);
    for (const version of VERSIONS) await publishBinaries(join(folder, `release/v${version}/bin/linux/amd64`), version);
  },
};
