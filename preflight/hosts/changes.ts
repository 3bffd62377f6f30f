import { sh } from '../../src/base/shell.ts';
import { CRI_SOCKET_ANNOTATION, socketPath } from '../../src/cluster/kubeadm/kubelet.ts';
import type { EditChange, HostChange, Remedy } from '../../src/model/remedy.ts';

// The changes that the remedies of several checks are made of.

export const RESTART_KUBELET = { name: 'fix/restart-kubelet', values: {} };

export const remedyOf = (title: string, changes: Remedy['changes'], price?: string): Remedy | undefined =>
  changes.length > 0 ? { title, changes, price } : undefined;

export function recordSocket(node: string, from: string | undefined, socket: string): EditChange {
  const path = ['metadata', 'annotations', CRI_SOCKET_ANNOTATION];
  return { type: 'edit', resource: 'nodes', name: node, fields: [{ path, from, to: `unix://${socketPath(socket)}` }] };
}

export function editFile(node: string, FILE: string, EXPRESSION: string): HostChange {
  const script = { name: 'fix/edit-file', values: { FILE, EXPRESSION } };
  return { type: 'host', node, script, guide: [sh`sed -Ei ${EXPRESSION} ${FILE}`], files: [FILE] };
}

export function addLines(node: string, FILE: string, lines: readonly string[]): HostChange {
  const guide = [sh`mkdir -p ${FILE.replace(/\/[^/]*$/, '')}`, sh`printf '%s\n' ${lines} >>${FILE}`];
  const script = { name: 'fix/add-lines', values: { FILE, TEXT: lines.join('\n') } };
  return { type: 'host', node, script, guide, files: [FILE] };
}
