import { InvalidArgumentError, Option } from 'commander';
import { parseDuration, parseExtra, parseMaxParallel, parsePodRange } from '../config/values.ts';
import { messageOf } from '../base/errors.ts';
import type { Extras, Settings } from '../model/settings.ts';
import type { Format } from '../report/formats/index.ts';

/** Every flag, as commander hands it over. A flag that was not given is absent, so that upgrade.yaml can supply it. */
export interface Flags {
  output: Format;
  config?: string;
  kubeconfig?: string;
  context?: string;
  sshConfig?: string;
  sshUser?: string;
  sshKey?: string;
  ssh?: boolean;
  host?: string;
  to?: string;
  node?: string[];
  selector?: string;
  from?: string[];
  example?: string;
  ignore?: string[];
  skipGate?: string[];
  deleteEmptydirData?: boolean;
  force?: boolean;
  surge?: boolean;
  waitForJobs?: number;
  maxParallel?: Settings['maxParallel'];
  drain?: boolean;
  everyMinor?: boolean;
  soak?: number;
  until?: string;
  save?: string;
  gateTimeout?: number;
  drainTimeout?: number;
  probeImage?: string;
  probeNamespace?: string;
  probePullSecret?: string[];
  cniManifest?: string;
  binaries?: string;
  keepBackups?: number;
  backupCopy?: string;
  fastRestart?: boolean;
  rehearsal?: boolean;
  externalEtcdBackedUp?: boolean;
  externalEtcdRestored?: boolean;
  with?: Extras;
  rebootTimeout?: number;
  calicoManifests?: string;
  podRange?: string;
  patches?: string;
  skipPhases?: string[];
  etcdUpgrade?: boolean;
  ignorePreflightErrors?: string[];
  undo?: boolean;
  dryRun?: boolean;
  yes?: boolean;
  explain?: boolean;
  verbose?: boolean;
  step?: boolean;
  report?: string;
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function list(value: string, earlier: string[] = []): string[] {
  const items = value.split(',').map((item) => item.trim());
  // An unset shell variable must not turn `--node "$NODE"` into every node.
  if (items.includes('')) throw new InvalidArgumentError('It has an empty name.');
  return [...earlier, ...items];
}

function checked<Value>(parse: (text: string) => Value): (text: string) => Value {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}

function extras(value: string, earlier: Extras = {}): Extras {
  return list(value)
    .map(checked(parseExtra))
    .reduce((all, each) => ({ ...all, ...each }), earlier);
}

function positiveCount(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('Give a whole number, 1 or more.');
  return Number(text);
}

function trueOrFalse(text: string): boolean {
  if (text !== 'true' && text !== 'false') throw new InvalidArgumentError('Give true or false.');
  return text === 'true';
}

function group(heading: string, options: Option[]): Option[] {
  return options.map((option) => option.helpGroup(`${heading}:`));
}

export const globalOptions = (): Option[] => [
  new Option('-o, --output <format>', 'format of the result')
    .choices(['text', 'json', 'markdown', 'html'])
    .default('text'),
  new Option('--config <file>', 'settings and hooks (default: upgrade.yaml, if there is one)'),
  new Option('--kubeconfig <file>', 'as in kubectl'),
  new Option('--context <name>', 'as in kubectl'),
  new Option('--ssh-config <file>', 'as ssh -F'),
  new Option('--ssh-user <name>', 'as ssh -l'),
  new Option('--ssh-key <file>', 'as ssh -i'),
  new Option('--host <address>', 'a control plane to reach over SSH when the API is down'),
];

export const nodeOptions = (): Option[] => [
  new Option('--node <name>', 'only these nodes, in this order, or the groups cp and workers; repeatable').argParser(
    list,
  ),
  new Option('-l, --selector <labels>', 'only the nodes with these labels, as in kubectl'),
];

export const noSshOption = (): Option => new Option('--no-ssh', 'read the API only, and leave the hosts out');

export const targetOptions = (): Option[] => [
  new Option(
    '--to <version>',
    '1.33.4, or 1.33 for its newest patch (default: finish an upgrade, else the next minor)',
  ),
  ...nodeOptions(),
];

export const offlineOptions = (): Option[] =>
  group('Offline', [
    new Option('--from <path>', 'a snapshot or kubectl dump, or - for standard input; repeatable').argParser(repeated),
    new Option('--example <name>', 'a bundled cluster; "upgrade explain" lists them').conflicts('from'),
  ]);

export const gateOptions = (): Option[] =>
  group('Gates', [
    new Option('--skip-gate <id>', 'go on without this gate; repeatable').argParser(list),
    new Option('--gate-timeout <duration>', 'how long a gate may take to pass (default: 3m)').argParser(
      checked(parseDuration),
    ),
    new Option('--probe-image <image>', 'a busybox image for the probe pods'),
    new Option('--probe-namespace <name>', 'an existing namespace for the probe pods'),
    new Option('--probe-pull-secret <name>', 'a pull secret for the probe image; repeatable').argParser(list),
  ]);

export const binariesOption = (): Option =>
  new Option('--binaries <dir or url>', 'where nodes without packages get kubeadm, kubelet and kubectl');

export const drainOptions = (): Option[] =>
  group('Drains', [
    new Option('--drain-timeout <duration>', 'how long a drain may take (default: 10m)').argParser(
      checked(parseDuration),
    ),
    new Option('--delete-emptydir-data', 'evict pods with emptyDir volumes, whose data is lost'),
    new Option('--force', 'evict pods without a controller, which do not come back'),
  ]);

export const withOption = (): Option =>
  new Option('--with <list>', 'also: calico[=VERSION], containerd[=VERSION], os, reboot[=always]').argParser(extras);

export const podRangeOption = (): Option =>
  new Option('--pod-range <cidr>', 'where cidr-overlap moves the pods (default: a free range)').argParser(
    checked(parsePodRange),
  );

export const upgradeOptions = (): Option[] => [
  ...group('Beside Kubernetes', [
    withOption(),
    new Option('--reboot-timeout <duration>', 'how long a node may take to come back (default: 20m)').argParser(
      checked(parseDuration),
    ),
    new Option('--calico-manifests <path or url>', "a file, a folder or a mirror, in place of Calico's releases"),
  ]),
  ...group('Checks', [
    new Option(
      '--ignore <id>',
      "lower a check's blockers to warnings, or with ID:namespace/name one object's; repeatable",
    ).argParser(list),
    new Option('--cni-manifest <file>', 'compare the running CNI with this manifest'),
    new Option('--no-rehearsal', 'restart the control plane without trying the new one on a copy first'),
    new Option('--external-etcd-backed-up', 'you have your own fresh backup of an external etcd'),
  ]),
  ...group('Drains', [
    new Option('--max-parallel <n>', 'most workers out of service at once: 3, or 10% (default: 1)').argParser(
      checked(parseMaxParallel),
    ),
    new Option('--no-drain', 'for a patch release: replace each kubelet under its running pods'),
    new Option('--every-minor', 'drain each worker for every minor, and not once'),
    new Option('--soak <duration>', 'hold this long after the first worker, with the gates running').argParser(
      checked(parseDuration),
    ),
    new Option('--surge', 'start an extra pod first, for a Deployment that would go dark or that its budget holds'),
    new Option('--wait-for-jobs [duration]', "let a node's Jobs finish before its drain (default: up to 1h)")
      .preset('1h')
      .argParser(checked(parseDuration)),
    ...drainOptions(),
  ]),
  ...gateOptions(),
  ...group('Hosts', [
    binariesOption(),
    new Option('--keep-backups <n>', 'how many backups each node keeps (default: 3)').argParser(positiveCount),
    new Option('--backup-copy <dir>', 'also keep the backup here, encrypted with a passphrase'),
    new Option('--fast-restart', 'end an API server that can no longer serve, even if that loses audit events'),
    new Option('--no-fast-restart', 'wait for the kubelet to end an API server that can no longer serve'),
  ]),
  ...kubeadmOptions(),
];

export const kubeadmOptions = (): Option[] =>
  group('Passed to kubeadm', [
    new Option('--patches <dir>', 'a folder of patches on each node'),
    new Option('--skip-phases <list>', 'phases to leave out').argParser(list),
    new Option('--etcd-upgrade <true|false>', 'whether kubeadm upgrades etcd').argParser(trueOrFalse),
    new Option('--ignore-preflight-errors <list>', "kubeadm's own checks to ignore").argParser(list),
  ]);

export const detailOptions = (): Option[] => [
  new Option('--explain', 'say why each step is there'),
  new Option('--verbose', 'print every script whole, and all of the evidence'),
];

export const runOptions = (): Option[] => [
  new Option('--dry-run', 'walk through the run, and change nothing'),
  new Option('-y, --yes', 'ask nothing'),
  ...detailOptions(),
  new Option('--step', 'wait for Enter before each step'),
  new Option('--report <file>', 'write the run as an HTML page, or as Markdown if the name ends in .md'),
];
