const KUBELET_SERVICE = `[Service]
ExecStart=/usr/bin/kubelet
Restart=always
StartLimitInterval=0
RestartSec=10
[Install]
WantedBy=multi-user.target
`;

const KUBEADM_DROP_IN = `[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`;

/** What each package holds beside its program. */
export const PACKAGE_FILES: Record<string, Record<string, string>> = {
  kubeadm: { 'usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf': KUBEADM_DROP_IN },
  kubelet: {
    'usr/lib/systemd/system/kubelet.service': KUBELET_SERVICE,
    'etc/default/kubelet': 'KUBELET_EXTRA_ARGS=\n',
  },
  kubectl: {},
};
