import { goStage } from './go.ts';

export const CONTAINERD_VERSION = '2.2.10';
export const CRICTL_VERSION = '1.34.0';

const CONTAINERD = 'github.com/containerd/containerd/v2';
const CRI_TOOLS = 'sigs.k8s.io/cri-tools';

export const containerd2 = goStage('containerd-2', {
  version: `v${CONTAINERD_VERSION}`,
  programs: Object.fromEntries(
    ['containerd', 'containerd-shim-runc-v2', 'ctr'].map((name) => [name, `${CONTAINERD}/cmd/${name}`]),
  ),
  variables: { [`${CONTAINERD}/version.Version`]: `v${CONTAINERD_VERSION}` },
});

export const crictl = goStage('crictl', {
  version: `v${CRICTL_VERSION}`,
  programs: { crictl: `${CRI_TOOLS}/cmd/crictl` },
  variables: { [`${CRI_TOOLS}/pkg/version.Version`]: `v${CRICTL_VERSION}` },
});
