import { sh } from '../src/base/shell.ts';
import { listOf } from '../src/base/words.ts';
import { pathText } from '../src/cluster/changes.ts';
import type { Addon } from '../src/cluster/kubeadm/config.ts';
import { keptFields } from '../src/cluster/kubeadm/kept-fields.ts';
import { KINDS } from '../src/model/objects/kinds.ts';
import type { ObjectRef } from '../src/model/remedy.ts';
import { type Hop, restoringService, type Task, typed } from './step.ts';

const ADDONS = { coredns: 'deployments', 'kube-proxy': 'daemonSets' } as const;

/** Saves the hand edits that `upgrade fix` has listed just before one run of kubeadm, and restores them just after it. */
export function keepingAddonEdits({ snapshot }: Hop, kubeadm: Task, suffix = ''): Task[] {
  const pairs = (Object.keys(ADDONS) as Addon[]).flatMap((name) => {
    const paths = keptFields(snapshot, name);
    if (paths.length === 0) return [];
    const object: ObjectRef = { resource: ADDONS[name], namespace: 'kube-system', name };
    const get = sh`kubectl -n kube-system get ${KINDS[object.resource].kind.toLowerCase()} ${name} -o yaml`;
    const fields = listOf(
      paths.map((path) => pathText(path).replace('spec.template.', '')),
      Infinity,
    );
    const save: Task = {
      name: `save-${name}${suffix}`,
      title: `Save the hand edits to ${name}`,
      why: 'kubeadm may now overwrite the object.',
      ...typed(`${get} >${name}.yaml`),
      action: { type: 'save-fields', object, paths },
    };
    const restore: Task = {
      name: `restore-${name}${suffix}`,
      title: `Restore the hand edits to ${name}`,
      why: `kubeadm may have reset ${fields}. By hand, kubectl edit puts back what the diff shows of them.`,
      ...typed(`${get} | diff - ${name}.yaml || true`),
      action: { type: 'restore-fields', object },
    };
    return { save, restore: restoringService(restore) };
  });
  return [...pairs.map(({ save }) => save), kubeadm, ...pairs.map(({ restore }) => restore)];
}
