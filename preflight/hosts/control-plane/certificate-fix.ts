import { sh } from '../../../src/base/shell.ts';
import { KUBELET_CONF } from '../../../src/cluster/kubeadm/prerequisites.ts';
import { certificateName, isRenewedByUpgrade } from '../../../src/cluster/kubeadm/renewal.ts';
import type { HostChange, Remedy } from '../../../src/model/remedy.ts';
import { RESTART_KUBELET } from '../changes.ts';
import type { FactsWith } from '../support.ts';

export type Holders = [string, FactsWith<'certificates'>][];

const ROTATING = '/var/lib/kubelet/pki/kubelet-client-current.pem';
const EXPRESSION = String.raw`s#client-(certificate|key)-data: .*#client-\1: ${ROTATING}#`;
/** Changes nothing unless the rotating file holds a valid certificate. */
const USE_ROTATING_FILE = sh`openssl x509 -checkend 0 -noout -in ${ROTATING} && sed -Ei ${EXPRESSION} ${KUBELET_CONF} && systemctl restart kubelet`;

/** The whole way to new credentials for a kubelet, which then renews them by itself. */
export const REISSUE_KUBELET_CONF = `run these on a control plane, put the output in ${KUBELET_CONF} on the node, delete /var/lib/kubelet/pki/kubelet-client-* there, and restart its kubelet:
  kubectl -n kube-system get configmap kubeadm-config -o jsonpath='{.data.ClusterConfiguration}' > cluster.yaml
  sudo kubeadm kubeconfig user --config cluster.yaml --org system:nodes --client-name system:node:NODE
Once the kubelet has made ${ROTATING} again, point kubelet.conf at that, as root:
  ${USE_ROTATING_FILE}`;

export function useRotatingFile(hosts: Holders): Remedy {
  const script = { name: 'fix/use-rotating-certificate', values: { FILE: KUBELET_CONF, ROTATING, EXPRESSION } };
  const change = { script, guide: [USE_ROTATING_FILE], files: [KUBELET_CONF], reload: RESTART_KUBELET };
  return {
    title: 'Point kubelet.conf at the file that the kubelet renews',
    changes: hosts.map(([node]) => ({ type: 'host', node, ...change })),
  };
}

/** The kernel keeps 15 characters of a name. The API server is last, since the others give up without it. */
const PROCESSES = ['kube-scheduler', 'kube-controller', 'kube-apiserver'];

export function renewCertificates(hosts: Holders): Remedy {
  const changes = hosts.map(([node, { certificates }]): HostChange => {
    const own = certificates.filter((each) => isRenewedByUpgrade(each, certificates));
    const authority = certificates.find((each) => certificateName(each) === 'ca.crt');
    const FOLDER = authority?.path.replace(/\/ca\.crt$/, '') ?? '/etc/kubernetes/pki';
    return {
      type: 'host',
      node,
      script: { name: 'fix/renew-certificates', values: { FOLDER } },
      guide: [
        sh`kubeadm certs renew all --cert-dir ${FOLDER}`,
        sh`pkill --ns 1 --nslist net -x ${PROCESSES.join('|')}`,
      ],
      files: own.flatMap(({ path }) => (path.endsWith('.crt') ? [path, path.replace(/crt$/, 'key')] : path)),
      reload: { name: 'fix/restart-components', values: { PROCESSES } },
    };
  });
  const price = 'Each control plane restarts in turn. Where there is only one, the API is down for up to a minute.';
  return { title: "Renew kubeadm's certificates", changes, price };
}
