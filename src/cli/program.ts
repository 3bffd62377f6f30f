import { Argument, Command, Option } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import type { ExitCode } from '../base/errors.ts';
import * as options from './flags.ts';
import type { Flags } from './flags.ts';

type Handler = (flags: Flags, argument: string | undefined) => Promise<ExitCode>;

interface Definition {
  usage: string;
  description: string;
  options: Option[];
  examples: string[];
  /** Each command is loaded only when it runs, so that none pays for another's imports. */
  load: () => Promise<{ run: Handler }>;
}

const definitions = (): Definition[] => [
  {
    usage: 'plan',
    description: 'Check the cluster, and print the stages and the findings. Changes nothing.',
    options: [
      ...options.targetOptions(),
      ...options.detailOptions(),
      new Option('--save <file>', 'also write the plan to a file, for approval and for apply'),
      options.noSshOption(),
      ...options.offlineOptions(),
      ...options.upgradeOptions(),
    ],
    examples: ['plan', 'plan --to 1.33 -o markdown > runbook.md', 'plan --example cidr-overlap'],
    load: () => import('./commands/plan.ts'),
  },
  {
    usage: 'rehearse',
    description: "Start the target's control plane on a throwaway copy of the cluster. Restarts nothing.",
    options: [...options.targetOptions(), options.binariesOption(), ...options.kubeadmOptions()],
    examples: ['rehearse', 'rehearse --to 1.34 -o html > rehearsal.html'],
    load: () => import('./commands/rehearse.ts'),
  },
  {
    usage: 'stage [file]',
    description: 'Fetch the programs and images, and rehearse, days before apply. Restarts nothing.',
    options: [
      ...options.targetOptions(),
      ...options.runOptions(),
      ...options.offlineOptions(),
      ...options.upgradeOptions(),
    ],
    examples: ['stage --to 1.34', 'stage approved.json'],
    load: () => import('./commands/stage.ts'),
  },
  {
    usage: 'apply [file]',
    description: 'Plan, ask, and upgrade, or run a saved plan. Run again, it carries on from where the cluster stands.',
    options: [
      ...options.targetOptions(),
      new Option('--until <time>', 'start nothing that would not end by then: 14:00, or 2027-01-09T14:00+01:00'),
      ...options.runOptions(),
      ...options.offlineOptions(),
      ...options.upgradeOptions(),
    ],
    examples: [
      'apply --node cp',
      'apply approved.json --until 14:00',
      'apply --to 1.33.4 --max-parallel 10% --yes',
      'apply --dry-run --explain --example healthy',
    ],
    load: () => import('./commands/apply.ts'),
  },
  {
    usage: 'fix [check]',
    description: 'Mend what the checks find: show the change, ask, make it, and check again.',
    options: [
      new Option('--undo', 'put back what fix has changed').conflicts(['from', 'example']),
      options.podRangeOption(),
      ...options.targetOptions(),
      ...options.runOptions(),
      ...options.offlineOptions(),
      ...options.upgradeOptions(),
    ],
    examples: ['fix', 'fix pdb-blockers:shop/web', 'fix --undo cni-rbac-drift', 'fix --dry-run --example rbac-drift'],
    load: () => import('./commands/fix.ts'),
  },
  {
    usage: 'verify',
    description: 'Run the gates alone. Creates only short-lived probe pods and what they need.',
    options: [...options.nodeOptions(), ...options.gateOptions()],
    examples: ['verify', 'verify --node worker --gate-timeout 30s'],
    load: () => import('./commands/verify.ts'),
  },
  {
    usage: 'status',
    description: "Show each node's versions, any unfinished run, and the backups.",
    options: [options.noSshOption()],
    examples: ['status', 'status -o json'],
    load: () => import('./commands/status.ts'),
  },
  {
    usage: 'report',
    description: 'Give one record of an upgrade, across all of its runs.',
    options: [new Option('--to <version>', "that upgrade's target (default: the last one's)"), options.noSshOption()],
    examples: ['report', 'report -o html > record.html'],
    load: () => import('./commands/report.ts'),
  },
  {
    usage: 'snapshot <file>',
    description: 'Save what the checks read, without secrets, for --from.',
    options: [...options.targetOptions(), options.withOption(), options.noSshOption()],
    examples: ['snapshot cluster.json', 'snapshot cluster.json --to 1.34'],
    load: () => import('./commands/snapshot.ts'),
  },
  {
    usage: 'explain [id]',
    description: 'Say what a check, gate or example is about. With no ID, list them.',
    options: [],
    examples: ['explain', 'explain cidr-overlap'],
    load: () => import('./commands/explain.ts'),
  },
  {
    usage: 'rollback',
    description: 'Return to the backup that apply took. Writes since then are lost.',
    options: [
      ...options.runOptions(),
      new Option('--node <worker>', 'only these workers, each drained first; etcd is left alone').argParser(
        options.list,
      ),
      new Option('--backup-copy <dir>', 'an encrypted copy, for control planes that have lost their backup'),
      options.binariesOption(),
      new Option('--external-etcd-restored', 'you have restored an external etcd yourself'),
      ...options.drainOptions(),
      ...options.gateOptions(),
    ],
    examples: ['rollback --dry-run', 'rollback --host 192.0.2.10', 'rollback --node worker'],
    load: () => import('./commands/rollback.ts'),
  },
];

const examplesHelp = (examples: readonly string[]): string =>
  `\nExamples:\n${examples.map((each) => `  upgrade ${each}`).join('\n')}`;

const EXIT_CODES_HELP = `
Exit codes:
  0 done, or nothing blocks   3 preflight blocks        6 stopped for --until
  1 failed or unreachable     4 a gate stopped the run  130 interrupted
  2 bad usage or input        5 another run holds the lock`;

function addCommand(program: Command, { usage, description, options: own, examples, load }: Definition): void {
  const command = program.command(usage).description(description).addHelpText('after', examplesHelp(examples));
  own.forEach((option) => command.addOption(option));
  command.action(async () => {
    process.exitCode = await (await load()).run(command.optsWithGlobals<Flags>(), command.args[0]);
  });
}

function addCompletion(program: Command): void {
  program
    .command('completion')
    .description('Print a completion script for your shell.')
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .addHelpText('after', examplesHelp(['completion bash > ~/.local/share/bash-completion/completions/upgrade']))
    .action(async (shell: 'bash' | 'zsh' | 'fish') => {
      process.stdout.write((await import('./completion.ts')).completionScript(program, shell));
    });
}

export function createProgram(): Command {
  const program = new Command('upgrade')
    .description(
      'Upgrades a kubeadm cluster. It says beforehand what would break, and never drains a node while the network is broken.',
    )
    .version(packageJson.version)
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .addHelpText(
      'after',
      `${examplesHelp(['plan --example cidr-overlap', 'plan', 'apply --node cp'])}\n${EXIT_CODES_HELP}`,
    );
  options.globalOptions().forEach((option) => program.addOption(option));
  definitions().forEach((definition) => addCommand(program, definition));
  addCompletion(program);
  return program;
}
