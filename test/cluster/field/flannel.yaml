# Real flanneld over VXLAN. Flannel's own CNI plugin only hands the node's subnet to the bridge plugin, and Debian does
# not pack it, so a hook here writes the bridge's configuration instead. The names are those that the product looks for.
apiVersion: v1
kind: Namespace
metadata: { name: kube-flannel }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: flannel, namespace: kube-flannel }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: flannel }
rules:
  - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [nodes/status], verbs: [patch] }
  - { apiGroups: [''], resources: [pods], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: flannel }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flannel }
subjects: [{ kind: ServiceAccount, name: flannel, namespace: kube-flannel }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: kube-flannel-cfg, namespace: kube-flannel }
data:
  net-conf.json: '{"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}'
  configure.sh: |
    until [ -s /run/flannel/subnet.env ]; do sleep 1; done
    . /run/flannel/subnet.env
    cat >/etc/cni/net.d/partial <<END
    {"cniVersion": "1.0.0", "name": "lab", "plugins": [{
      "type": "bridge", "isDefaultGateway": true, "hairpinMode": true, "mtu": $FLANNEL_MTU,
      "ipam": {"type": "host-local", "subnet": "${FLANNEL_SUBNET%.*}.0/${FLANNEL_SUBNET#*/}"}
    }]}
    END
    mv /etc/cni/net.d/partial /etc/cni/net.d/10-flannel.conflist
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: kube-flannel-ds, namespace: kube-flannel, labels: { app: flannel } }
spec:
  selector: { matchLabels: { app: flannel } }
  template:
    metadata: { labels: { app: flannel } }
    spec:
      serviceAccountName: flannel
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{ operator: Exists, effect: NoSchedule }]
      containers:
        - name: kube-flannel
          image: registry.k8s.io/lab/flannel:v0.28.4
          args: [--kube-subnet-mgr, --ip-masq]
          env:
            - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
          lifecycle: { postStart: { exec: { command: [timeout, '120', sh, -e, /etc/kube-flannel/configure.sh] } } }
          securityContext: { capabilities: { add: [NET_ADMIN, NET_RAW] } }
          volumeMounts:
            - { name: settings, mountPath: /etc/kube-flannel }
            - { name: lease, mountPath: /run/flannel }
            - { name: cni, mountPath: /etc/cni/net.d }
      volumes:
        - { name: settings, configMap: { name: kube-flannel-cfg } }
        - { name: lease, hostPath: { path: /run/flannel, type: DirectoryOrCreate } }
        - { name: cni, hostPath: { path: /etc/cni/net.d } }
