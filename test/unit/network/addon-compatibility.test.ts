import { expect, it } from 'vitest';
import { addonCompatibility } from '../../../preflight/addons/addon-compatibility.ts';
import { deployment, runCheck, snapshot } from '../../support/index.ts';
import { planFor } from '../plan/clusters.ts';

function check(image: string, from: string, to: string, goal = to) {
  const add = { deployments: [deployment('addons/one', { image }), deployment('addons/two', { image })] };
  return runCheck(addonCompatibility, snapshot({ add }), { from, to, path: { from, to: goal } }).drafts;
}

const nginx = (version: string) => `registry.k8s.io/ingress-nginx/controller:v${version}@sha256:abc`;

it('warns once of a release, and says for each hop which releases support it', () => {
  expect(check(nginx('1.9.6'), '1.33.4', '1.34.3', '1.36.1')).toMatchObject([
    {
      severity: 'warning',
      message: 'ingress-nginx 1.9.6 does not support Kubernetes 1.34',
      objects: ['Deployment/addons/one', 'Deployment/addons/two'],
      evidence: [
        'ingress-nginx 1.9.6\tsupports Kubernetes 1.25 to 1.29',
        'for Kubernetes 1.34\tingress-nginx 1.14 to 1.15',
        'for Kubernetes 1.35\tingress-nginx 1.15',
        'for Kubernetes 1.36\tno release in our tables',
      ],
      fix: expect.stringContaining('to 1.15 before the cluster moves to 1.34'),
    },
  ]);
});

it('goes by the patch release', () => {
  expect(['1.9.5', '1.9.6'].map((version) => check(nginx(version), '1.28.4', '1.29.1').length)).toEqual([1, 0]);
});

it('leaves out a release between two that would do', () => {
  const [draft] = check('quay.io/jetstack/cert-manager-controller:v1.11.0', '1.31.4', '1.32.3');
  expect(draft!.evidence[1]).toBe('for Kubernetes 1.32\tcert-manager 1.12, 1.15 to 1.20');
});

it.each([
  ['ingress-nginx', 'mirror.example.test:5000/ingress-nginx-controller:v1.11.2'],
  ['ingress-nginx', 'quay.io/kubernetes-ingress-controller/nginx-ingress-controller:0.30.0'],
  ['cert-manager', 'quay.io/jetstack/cert-manager-controller:v1.14.4'],
  ['metrics-server', 'k8s.gcr.io/metrics-server-amd64:v0.3.6'],
  ['kube-state-metrics', 'registry.k8s.io/kube-state-metrics/kube-state-metrics:v2.10.1'],
  ['Argo CD', 'quay.io/argoproj/argocd:v2.10.4'],
  ['Istio', 'gcr.io/istio-release/pilot:1.20.3-distroless'],
  ['Kyverno', 'ghcr.io/kyverno/kyverno:v1.11.4'],
  ['KEDA', 'ghcr.io/kedacore/keda:2.13.1'],
  ['External Secrets', 'ghcr.io/external-secrets/external-secrets:v0.9.13'],
  ['Rook', 'docker.io/rook/ceph:v1.14.2'],
  ['Longhorn', 'longhornio/longhorn-manager:v1.6.1'],
  ['CloudNativePG', 'ghcr.io/cloudnative-pg/cloudnative-pg:1.22.1'],
])('knows an old %s by the image %s', (name, image) => {
  expect(check(image, '1.33.4', '1.34.3')).toMatchObject([{ message: expect.stringMatching(`^${name} .* 1.34$`) }]);
});

it.each([
  nginx('1.14.0'),
  'registry.k8s.io/metrics-server/metrics-server:v0.6.4',
  'nginx/nginx-ingress:1.9.1',
  'registry.k8s.io/ingress-nginx/kube-webhook-certgen:v1.4.0',
  'quay.io/ceph/ceph:v18.2.2',
  'ghcr.io/cloudnative-pg/postgresql:16.1',
])('is quiet on %s', (image) => {
  expect(check(image, '1.33.4', '1.34.3')).toEqual([]);
});

it.each([
  [nginx('2.0.0'), '1.34.3', /newer than our tables/],
  ['quay.io/argoproj/argocd:latest', '1.34.3', /no version tag/],
  ['rook/ceph:v1.20.1', '1.37.0', /end at Kubernetes 1.36/],
])('only notes what it cannot judge: %s', (image, to, message) => {
  expect(check(image, '1.33.4', to)).toMatchObject([{ severity: 'info', message: expect.stringMatching(message) }]);
});

it('lists every hop in a whole plan too', () => {
  const add = { deployments: [deployment('addons/one', { image: nginx('1.9.6') })] };
  const found = planFor(snapshot({ add }), { to: '1.34.3' }).findings.find(
    ({ check }) => check === addonCompatibility.id,
  );
  expect(found?.evidence.join()).toMatch(/for Kubernetes 1\.33.*for Kubernetes 1\.34/);
});
