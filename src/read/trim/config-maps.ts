import { isMap, isScalar, parseDocument, visit, type Scalar } from 'yaml';
import { CNI_CONFIG_MAPS } from '../../cluster/cni/agent.ts';
import { REDACTED, isSecretName, redactText, redactValue } from '../../base/redact.ts';
import { MOVE_NAME } from '../../model/pool-move.ts';
import { rawRef, textAt } from './raw.ts';

const KUBEADM_MAPS = /^(kubeadm-config|kubelet-config(-[\d.]+)?|(kubeadm-upgrade-keep-)?(kube-proxy|coredns))$/;

/** The keys under which kubeadm stores YAML. */
const YAML_KEYS = new Set(['ClusterConfiguration', 'ClusterStatus', 'kubelet', 'config.conf', 'kubeconfig.conf']);

/** Those of kubeadm and the add-ons, and the CNI's wherever it was installed. */
export function isKeptConfigMap(raw: unknown, cniObjects?: ReadonlySet<string>): boolean {
  const name = textAt(raw, 'metadata', 'name') ?? '';
  if (CNI_CONFIG_MAPS.includes(name) || cniObjects?.has(rawRef('ConfigMap', raw))) return true;
  return textAt(raw, 'metadata', 'namespace') === 'kube-system' && (KUBEADM_MAPS.test(name) || name === MOVE_NAME);
}

/** A ConfigMap's data without its secrets. Each value still parses as it did. */
export function redactData(data: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, redactEntry(key, value)]));
}

function redactEntry(key: string, value: string): string {
  if (YAML_KEYS.has(key)) return redactYaml(value);
  return key.startsWith('Corefile') || key.endsWith('.server') ? redactCorefile(value) : redactValue(key, value);
}

/** Plugins take secrets as plain words: `aws_access_key ID SECRET`, `credentials USER PASSWORD`. */
function redactCorefile(text: string): string {
  return redactText(text).replace(/^([ \t]*(\w+)[ \t]+)[^\s{}][^{}\n]*/gm, (line, lead: string, name: string) =>
    isSecretName(name) ? `${lead}${REDACTED}` : line,
  );
}

function redactYaml(text: string): string {
  const document = parseDocument(text, { uniqueKeys: false });
  if (document.errors.length > 0) return redactText(text);
  let changed = false;

  function replace(scalar: Scalar, redact: (value: string) => string): void {
    const safe = redact(String(scalar.value));
    if (safe === String(scalar.value)) return;
    scalar.value = safe;
    changed = true;
  }

  visit(document, {
    Scalar: (_key, scalar) => replace(scalar, redactText),
    Pair(_key, { key, value }, path) {
      const name = String(key);
      // The kubelet sends these headers, tokens and all, when it fetches static pods.
      if (name === 'staticPodURLHeader' && isMap(value)) {
        visit(value, { Scalar: (role, scalar) => void (role !== 'key' && replace(scalar, () => REDACTED)) });
      }
      if (!isScalar(value)) return;
      // In extraArgs and extraEnvs, a value's name stands beside it.
      const parent = path.at(-1);
      const label = name === 'value' && isMap(parent) ? String(parent.get('name')) : name;
      replace(value, (content) => redactValue(label, content));
    },
  });
  return changed ? document.toString({ lineWidth: 0, indentSeq: false }) : text;
}
