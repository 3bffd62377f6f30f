/** What an update of the OS leaves alone: Kubernetes, and each runtime with what is released together with it. */
export const HELD_PACKAGES = [
  ...['kubeadm', 'kubelet', 'kubectl'],
  ...['containerd', 'containerd.io', 'runc', 'crun', 'cri-o', 'cri-o-runc', 'cri-dockerd'],
  ...['docker.io', 'docker-ce', 'docker-ce-cli', 'docker-ce-rootless-extras', 'moby-engine', 'moby-containerd'],
];
