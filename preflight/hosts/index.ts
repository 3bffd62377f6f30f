import type { Check } from '../check.ts';
import { addonDrift } from './edits/addon-drift.ts';
import { certificates } from './control-plane/certificates.ts';
import { clockSkew } from './clock-skew.ts';
import { controlPlanePods } from './control-plane/control-plane-pods.ts';
import { diskSpace } from './disk-space.ts';
import { etcdHealth } from './control-plane/etcd-health.ts';
import { hostAccess } from './host-access.ts';
import { hostPrograms } from './host-programs.ts';
import { images } from './images.ts';
import { inTreeVolumes } from './in-tree-volumes.ts';
import { kubeadmConfig } from './kubeadm/kubeadm-config.ts';
import { kubeletConfigDrift } from './edits/kubelet-config-drift.ts';
import { maintenance } from './maintenance.ts';
import { nodeSetup } from './kubeadm/node-setup.ts';
import { proxyVariables } from './kubeadm/proxy-variables.ts';
import { reboot } from './reboot.ts';
import { releaseFaults } from './kubeadm/release-faults.ts';
import { removedFlags } from './flags/removed-flags.ts';
import { runtime } from './runtime.ts';
import { staticPodDrift } from './edits/static-pod-drift.ts';

export const hostChecks: Check[] = [
  hostAccess,
  hostPrograms,
  nodeSetup,
  kubeadmConfig,
  releaseFaults,
  removedFlags,
  inTreeVolumes,
  runtime,
  staticPodDrift,
  kubeletConfigDrift,
  addonDrift,
  proxyVariables,
  controlPlanePods,
  etcdHealth,
  certificates,
  images,
  diskSpace,
  clockSkew,
  maintenance,
  reboot,
];
