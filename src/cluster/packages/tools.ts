import type { Node } from '../../model/objects/node.ts';
import type { PackageManager } from '../../model/package-facts.ts';

export type RpmTool = 'dnf' | 'dnf5' | 'yum';

/** The options with which each tool sees packages that an exclude or a version lock hides. */
export const IGNORE_PINS: Record<RpmTool, string[]> = {
  dnf: ['--disableexcludes=all', '--disableplugin=versionlock'],
  yum: ['--disableexcludes=all', '--disableplugin=versionlock'],
  dnf5: ['--setopt=disable_excludes=*'],
};

/** What an update of the OS leaves alone: Kubernetes, and each runtime with what is released together with it. */
export const HELD_PACKAGES = [
  ...['kubeadm', 'kubelet', 'kubectl'],
  ...['containerd', 'containerd.io', 'runc', 'crun', 'cri-o', 'cri-o-runc', 'cri-dockerd'],
  ...['docker.io', 'docker-ce', 'docker-ce-cli', 'docker-ce-rootless-extras', 'moby-engine', 'moby-containerd'],
];

/** By a Node's osImage. The first that fits counts. */
const MANAGERS: [RegExp, PackageManager][] = [
  [/CoreOS|Flatcar|Container-Optimized|SUSE|SLES|Arch Linux|Alpine|Photon|Azure Linux|Mariner/i, 'binary'],
  [/Fedora( Linux)? (4[1-9]|[5-9]\d)/i, 'dnf5'],
  [/(CentOS|Red Hat|Oracle|Scientific)\D* 7\b|Amazon Linux 2\b/i, 'yum'],
  [
    /Red Hat|RHEL|CentOS|Rocky|Alma|Oracle|Fedora|Amazon Linux|Euler|Anolis|OpenCloudOS|TencentOS|Alibaba Cloud|Kylin Linux Advanced/i,
    'dnf',
  ],
];

/** The likely package manager of a node whose host was not read. */
export function guessPackageManager(node: Node | undefined): PackageManager {
  return MANAGERS.find(([name]) => name.test(node?.status?.nodeInfo?.osImage ?? ''))?.[1] ?? 'apt';
}
