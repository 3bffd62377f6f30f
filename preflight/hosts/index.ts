import type { Check } from '../check.ts';
import { addonDrift } from './addon-drift.ts';
import { certificates } from './certificates.ts';
import { clockSkew } from './clock-skew.ts';
import { diskSpace } from './disk-space.ts';
import { etcdHealth } from './etcd-health.ts';
import { hostAccess } from './host-access.ts';
import { images } from './images.ts';
import { kubeletConfigDrift } from './kubelet-config-drift.ts';
import { removedFlags } from './removed-flags.ts';
import { runtime } from './runtime.ts';
import { staticPodDrift } from './static-pod-drift.ts';

export const hostChecks: Check[] = [
  hostAccess,
  removedFlags,
  runtime,
  staticPodDrift,
  kubeletConfigDrift,
  addonDrift,
  etcdHealth,
  certificates,
  images,
  diskSpace,
  clockSkew,
];
