import { readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PACKAGES } from '../layout.ts';
import { buildGo, goIn } from './go.ts';

const MODULE = 'k8s.io/kubernetes';
const PROGRAMS = [...PACKAGES, 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy'];

/** Its go.mod takes these from its own tree. Release 1.X.Y publishes each as v0.X.Y. */
async function stagingModules(version: string): Promise<Record<string, string>> {
  const path = await goIn(tmpdir())('list', '-m', '-f', '{{.GoMod}}', `${MODULE}@v${version}`);
  const modules = (await readFile(path.trim(), 'utf8')).match(/\S+(?= => \.\/staging\/)/g) ?? [];
  return Object.fromEntries(modules.map((module) => [module, version.replace(/^1/, 'v0')]));
}

/** Builds a release from its Go modules, with its programs in `bin` as conda-forge has them. */
export async function buildKubernetes(folder: string, version: string): Promise<void> {
  const [gitMajor = '', gitMinor = ''] = version.split('.');
  const stamp = Object.entries({ gitVersion: `v${version}`, gitMajor, gitMinor, gitTreeState: 'clean' });
  const variables = ['component-base', 'client-go/pkg'].flatMap((owner) =>
    stamp.map(([name, value]) => [`k8s.io/${owner}/version.${name}`, value]),
  );
  await buildGo(join(folder, 'bin'), {
    version: `v${version}`,
    programs: Object.fromEntries(PROGRAMS.map((name) => [name, `${MODULE}/cmd/${name}`])),
    variables: Object.fromEntries(variables),
    replace: await stagingModules(version),
  });
}
