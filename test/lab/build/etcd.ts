import { buildGo } from './go.ts';
import type { Stage } from './stage.ts';

const VERSION = 'v3.6.5';
const MODULES = { etcd: 'server', etcdctl: 'etcdctl', etcdutl: 'etcdutl' };
const programs = Object.fromEntries(
  Object.entries(MODULES).map(([name, module]) => [name, `go.etcd.io/etcd/${module}/v3`]),
);

/** Neither Debian nor conda-forge has etcd 3.6, so it is built from its Go modules. */
export const etcd36: Stage = {
  name: 'etcd-3.6',
  recipe: [VERSION, MODULES],
  make: (folder) => buildGo(folder, { version: VERSION, programs }),
};
