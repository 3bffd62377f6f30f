import { SERVER, stockManifest, traitsOf } from '../../../src/addons/calico/install.ts';
import { lines, sh } from '../../../src/base/shell.ts';
import type { Cni } from '../../../src/cluster/cni/agent.ts';
import { agentConfig } from '../../../src/cluster/cni/settings.ts';
import { atLeast, minorOf } from '../../../src/cluster/versions.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { paste } from '../../advice.ts';

/** A tool that writes Calico's objects from templates of its own. */
function installerOf(snapshot: Snapshot, cni: Cni): string | undefined {
  if (agentConfig(snapshot, cni, 'calico-config')?.cluster_type?.includes('kubespray')) return 'Kubespray';
  return cni.agent.metadata.labels?.['app.kubernetes.io/managed-by'];
}

/** How to bring every part to one release. A manifest of another flavour would change how the network works. */
export function reapplyAdvice(snapshot: Snapshot, cni: Cni, version: string): string {
  const installer = installerOf(snapshot, cni);
  if (installer) return `Bring every part to ${version} with ${installer}, which installed Calico here.`;
  const file = stockManifest(snapshot, cni);
  if (!file) {
    return `Bring every part to ${version} with that release's copy of the manifest that you installed from, and make your edits to it again. No stock file matches this install (${traitsOf(snapshot, cni).join(', ')}).`;
  }
  const url = atLeast(version, '3.24')
    ? `${SERVER}/v${version}/manifests/${file}`
    : `https://docs.projectcalico.org/archive/v${minorOf(version)}/manifests/${file}`;
  return lines(
    `Bring every part to ${version}. This install matches ${file}; see what that file would change:`,
    paste(sh`curl -fLO ${url}`, sh`kubectl diff --server-side --force-conflicts -f ${file}`),
    'Copy every setting of yours that it would undo into the file, and only then apply it:',
    paste(sh`kubectl apply --server-side --force-conflicts -f ${file}`),
  );
}
