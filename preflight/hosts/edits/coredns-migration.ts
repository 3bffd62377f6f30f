import { configMapOf } from '../../../src/cluster/objects.ts';
import { unique } from '../../../src/base/collections.ts';
import { bundleOf } from '../../../src/cluster/kubeadm/images.ts';
import { atLeast, compareVersions, minorOf } from '../../../src/cluster/versions.ts';
import type { CheckContext, Draft } from '../../check.ts';
import facts from '../facts/coredns.json' with { type: 'json' };
import { kubeadmIgnores } from '../support.ts';

const REFUSED_OPTIONS: Record<string, string> = facts.refusedOptions;
const PLUGINS_CHECK = 'CoreDNSUnsupportedPlugins';
const VERSION_CHECK = 'CoreDNSMigration';

interface Plugin {
  name: string;
  options: string[];
}

/** The plugins of every server block, with the first word of each of their options. */
function pluginsOf(corefile: string): Plugin[] {
  const plugins: Plugin[] = [];
  let depth = 0;
  for (const line of corefile.split('\n')) {
    // A brace counts only as a word of its own, so that placeholders such as {$ZONE} do not.
    const words =
      line
        .replace(/"(?:[^"\\]|\\.)*"/g, 'quoted')
        .replace(/#.*/, '')
        .match(/\S+/g) ?? [];
    let startsEntry = true;
    for (const word of words) {
      if (word === '{') depth++;
      else if (word === '}') depth--;
      else if (startsEntry && depth === 1) plugins.push({ name: word, options: [] });
      else if (startsEntry && depth === 2) plugins.at(-1)?.options.push(word);
      startsEntry = word === '{' || word === '}';
    }
  }
  return plugins;
}

function unknownSettings(corefile: string, to: string): string[] {
  const minor = atLeast(to, facts.newest) ? facts.newest : minorOf(to);
  const isRefused = (plugin: string, option: string): boolean =>
    atLeast(REFUSED_OPTIONS[`${plugin} ${option}`] ?? '0', minor) || (plugin === 'hosts' && option.includes(':'));
  return pluginsOf(corefile).flatMap(({ name, options }) => {
    if (!facts.knownPlugins.includes(name)) return [`plugin ${name}`];
    return options.filter((option) => isRefused(name, option)).map((option) => `${option} in plugin ${name}`);
  });
}

/** What kubeadm's own preflight will say of the CoreDNS that runs `image`. */
export function migrationFindings(context: CheckContext, image: string): Draft[] {
  const { snapshot, to } = context;
  const tag = /:v?([^:/@]+)(@|$)/.exec(image)?.[1] ?? '';
  const bundle = bundleOf(to);
  const isRelease = /^\d+\.\d+\.\d+$/.test(tag);
  const ahead = isRelease && bundle ? compareVersions(tag, bundle.coredns) : -1;
  // Another patch release of kubeadm may bring another CoreDNS than the one in our table.
  const isExact = bundle?.seenIn === to;

  if (!isRelease || ahead > 0) {
    if (kubeadmIgnores(context, PLUGINS_CHECK) && kubeadmIgnores(context, VERSION_CHECK)) return [];
    return [
      {
        severity: !isRelease || isExact ? 'blocker' : 'warning',
        message: `kubeadm ${minorOf(to)} cannot migrate from this CoreDNS`,
        objects: ['Deployment/kube-system/coredns'],
        evidence: [`running\t${image}`, ...(bundle ? [`kubeadm ${minorOf(to)}\t${bundle.coredns}`] : [])],
        impact: 'kubeadm stops at its own preflight, on a tag that is later than its own or is not a plain release.',
        fix: `Go back to a release that kubeadm knows. Or keep CoreDNS as it is, by adding:\n  --ignore-preflight-errors ${PLUGINS_CHECK},${VERSION_CHECK}`,
      },
    ];
  }

  // kubeadm looks at the Corefile only when the version of CoreDNS changes.
  if (ahead === 0 || kubeadmIgnores(context, PLUGINS_CHECK)) return [];
  const unknown = unknownSettings(configMapOf(snapshot, 'coredns')?.data?.Corefile ?? '', to);
  if (unknown.length === 0) return [];
  return [
    {
      severity: atLeast(facts.newest, minorOf(to)) ? 'blocker' : 'warning',
      message: 'The Corefile has settings that kubeadm cannot migrate',
      objects: ['ConfigMap/kube-system/coredns'],
      evidence: unique(unknown),
      impact: `kubeadm stops at its ${PLUGINS_CHECK} check, as seen up to ${facts.newest}.`,
      fix: `kubeadm can leave them untouched. Check that the new CoreDNS still has them, and add:\n  --ignore-preflight-errors ${PLUGINS_CHECK}`,
    },
  ];
}
