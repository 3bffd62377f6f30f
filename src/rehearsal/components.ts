import { unique } from '../base/collections.ts';
import { parseFlags } from '../cluster/flags.ts';
import type { Judgement, Notes } from './notes.ts';

/** How klog, cobra, Go and etcd say why a program ends. */
const FATAL = /^F\d{4} |"command failed"|^(error|panic)\b|"level":"(fatal|panic)"|failed to verify flags/i;
/** Errors that come from the rehearsal having no network, and none of the node's sockets. */
const CUT_OFF =
  /network is unreachable|no such host|dial (unix|udp)|kms[- ]?(plugin|provider\b)|Loop .* detected|^chroot:/i;
/** The same for single programs: these two see a read-only node with an empty /run, and CoreDNS has no pod. */
const CUT_OFF_FOR: Record<string, RegExp> = {
  kubeadm: /read-only file system|open \/(var\/)?run\//,
  kubelet: /read-only file system|open \/(var\/)?run\//,
  coredns: /cannot assign requested address/,
};
/** What a busy node, which has priority over the rehearsal, can cause by itself. */
const SLOW =
  /deadline exceeded|timed out|timeout|leaderelection lost|connection refused|too many requests|too many open files|cannot allocate memory/i;
/** A cache that can never fill, however long the API server is given. */
const NEVER_READY = /failed to list .*could not find the requested resource/;

const KUBEADM_CONFIG = 'the ConfigMap kube-system/kubeadm-config';
const SETTINGS: Record<string, { impact: string; where: string }> = {
  kubeadm: { impact: 'The upgrade would stop halfway.', where: `your patches, or in ${KUBEADM_CONFIG}` },
  kubelet: {
    impact: 'The node would not come back after its drain.',
    where: "the ConfigMap kube-system/kubelet-config, or in the node's own flags, patches or drop-ins",
  },
  coredns: { impact: 'The new CoreDNS pods would not serve.', where: 'the ConfigMap kube-system/coredns' },
};
const STATIC_POD = {
  impact:
    'kubeadm would replace the running one with this one, and wait minutes for it before it restores the old one.',
  where: `${KUBEADM_CONFIG}, in your patches, or in the file that the error names`,
};

/** A line of a log without its time and source. */
function plain(line: string): string {
  const etcd = [...line.matchAll(/"(?:msg|error)":"((?:[^"\\]|\\.)*)"/g)].map(([, text]) => text);
  const bare = line.replace(/^[IWEF]\d{4} [^\]]*\] /, '').replace(/^"command failed" err="(.*)"$/, '$1');
  return (line.startsWith('{') && etcd.length > 0 ? etcd.join(': ') : bare).replaceAll('\\"', '"').slice(0, 600);
}

function finalError(log: readonly string[]): string[] {
  const lines = log.filter((line) => !/^(To see the stack trace|I\d{4} |\{"level":"info")/.test(line));
  const fatal = lines.findLastIndex((line) => FATAL.test(line));
  // Other goroutines can log after the fatal line.
  const words = lines.slice(fatal).filter((line, index) => index === 0 || !/^([IWE]\d{4} |\{")/.test(line));
  return words.slice(0, 5).map(plain);
}

/** The flags that an error names, or whose values it quotes. */
function flagsAtFault(error: string, args: readonly string[]): string[] {
  const words = new Set(error.split(/[^\w./-]+/).map((word) => word.replace(/^-+|\.$/g, '')));
  const isNamed = (word: string): boolean => /[-/]|[a-z][A-Z]/.test(word) && words.has(word);
  const named = parseFlags(args).filter(({ name, value = '' }) => [name, ...value.split(/[,=]/)].some(isNamed));
  return named.map((flag) => `Setting: ${flag.words.join(' ')}`);
}

function judgeComponent(notes: Notes, hop: string, state: string, name: string, log: string[]): Judgement {
  const [program = ''] = name.split(' ');
  const { impact, where } = SETTINGS[program] ?? STATIC_POD;
  const unfilled = name === 'kube-apiserver' ? notes.lines('unfilled', hop, name) : [];
  const permanent = unfilled.filter((line) => NEVER_READY.test(line));
  const lastTest = notes.lines('test', hop, name);
  const said = state === 'unready' ? [...unique(permanent.map(plain)), ...lastTest.map(plain)] : finalError(log);
  const error = said.join(' ');
  const lacked = notes.lines('approximate', hop, name);
  const isCutOff =
    CUT_OFF.test(error) ||
    CUT_OFF_FOR[program]?.test(error) ||
    (state === 'unready' && permanent.length === 0 && log.some((line) => CUT_OFF.test(line)));
  if (isCutOff) return `${name} needs something that the rehearsal cannot reach, or more time: ${error}`;

  const isSure =
    lacked.length === 0 && (state === 'unready' ? permanent.length > 2 : error !== '' && !SLOW.test(error));
  const doubt = lacked[0] ? `The rehearsal may be the cause: ${lacked[0]}.` : 'A busy node alone can cause this.';
  const verb = { exited: name === 'kubeadm' ? 'fails' : 'does not start', invalid: 'gets an invalid pod' }[state];
  return {
    severity: isSure ? 'blocker' : 'warning',
    message: `In ${hop}, ${name} ${verb ?? 'does not become ready'}`,
    evidence: [...said, ...(state === 'exited' ? flagsAtFault(error, notes.lines('flags', hop, name)) : [])],
    impact: isSure ? impact : doubt,
    fix: `Fix the setting in ${where}. Then run \`upgrade rehearse\` again.`,
  };
}

export function judgeComponents(notes: Notes, hop: string): Judgement[] {
  return [
    ...['exited', 'unready', 'invalid'].flatMap((state) =>
      [...notes.of(state, hop)].map(([name, log]) => judgeComponent(notes, hop, state, name, log)),
    ),
    ...[...notes.of('approximate', hop)].map(
      ([name, how]) => `${name} was not tried as it is: ${unique(how).join('; ')}.`,
    ),
  ];
}
