import { z } from 'zod';
import { messageOf } from '../base/errors.ts';
import { GATES } from '../model/gate.ts';
import { HOOK_POINTS, type HookPoint } from '../model/settings.ts';
import { DURATION, parseDuration, parseMaxParallel, parsePodRange, PERCENTAGE, RELEASE } from './values.ts';

export const FORMAT_VERSION = 1;

const text = z.string().trim().min(1);
const texts = z.array(text);

/** Takes the same values as the flag does, and gives the same reasons. */
function parsedBy<Value>(parse: (text: string) => Value): (input: string | number, context: z.RefinementCtx) => Value {
  return (input, context) => {
    try {
      return parse(String(input));
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  };
}

const duration = z
  .string({ error: 'must be a duration with a unit, as in 90s, 5m or 1h30m' })
  .meta({ pattern: DURATION.source })
  .transform(parsedBy(parseDuration));

const maxParallel = z
  .union([z.number().meta({ type: 'integer', minimum: 1 }), z.string().meta({ pattern: PERCENTAGE.source })], {
    error: 'must be a count or a percentage, as in 3 or 25%',
  })
  .transform(parsedBy(parseMaxParallel));

const VERSION_HINT = 'must be a version, as in 1.33 or 1.33.4';
const version = z.union([z.string().regex(/^v?\d+\.\d+(\.\d+)?$/, VERSION_HINT), z.number()], { error: VERSION_HINT });

const hook = z.strictObject({
  name: text.optional().describe('Shown in the plan.'),
  run: text.describe('A bash script. If it fails, the run stops.'),
  on: z.enum(['local', 'node']).default('local').describe("Here, in this file's folder, or as root on the node."),
  timeout: duration.prefault('10m'),
});

const hookList = z.array(hook).nullish();
const hookLists = Object.fromEntries(HOOK_POINTS.map((point) => [point, hookList])) as Record<
  HookPoint,
  typeof hookList
>;

const URL_HINT = 'must be a URL, as in http://web.shop:8080/healthz';
const gate = z
  .strictObject({
    name: text.describe('Shown in the result.'),
    http: z
      .url({ protocol: /^https?$/, error: URL_HINT })
      .optional()
      .describe('A URL that a probe pod must fetch.'),
    tcp: text
      .regex(/^(\w[\w.-]*|\[[\da-fA-F:.]+\]):\d{1,5}$/, 'must be a host and a port, as in db.shop:5432')
      .optional()
      .describe('A host and port that a probe pod must connect to.'),
    run: text.optional().describe("A bash script that must succeed here, in this file's folder."),
    timeout: duration.prefault('10s').describe('For one attempt.'),
  })
  .refine(({ http, tcp, run }) => [http, tcp, run].filter(Boolean).length === 1, 'give one of http, tcp and run');

const nodeSsh = z.strictObject({
  host: text.optional().describe('An address, or a name from the SSH config.'),
  port: z.int().min(1).max(65535).optional(),
  user: text.optional(),
  key: text.optional().describe('A private key file.'),
  proxyJump: text.optional().describe('As ssh -J.'),
});

const ssh = z.strictObject({
  config: text.optional().describe('As ssh -F.'),
  user: text.optional().describe('As ssh -l.'),
  key: text.optional().describe('As ssh -i.'),
  nodes: z.record(text, nodeSsh).nullish().describe('Settings for single nodes, by name. They win over the flags.'),
});

const probe = z.strictObject({
  image: text.optional().describe('A busybox image for the probe pods.'),
  namespace: text.optional().describe('An existing namespace for the probe pods.'),
  pullSecrets: texts.optional().describe('Pull secrets for the probe image.'),
});

const kubeadm = z.strictObject({
  patches: text.optional().describe('A folder of patches on each node.'),
  skipPhases: texts.optional(),
  etcdUpgrade: z.boolean().optional(),
  ignorePreflightErrors: texts.optional(),
});

const RELEASE_HINT = 'must be true, false or a version, as in 2.1 or 3.31.4';
const release = z.union([z.boolean(), z.string().regex(RELEASE, RELEASE_HINT), z.number()], { error: RELEASE_HINT });

const extras = z.strictObject({
  calico: release.optional().describe('Upgrade Calico: true for a release that fits, or a version.'),
  containerd: release.optional().describe('Upgrade containerd: true for the newest on offer, or a version.'),
  os: z.boolean().optional().describe("Apply the distribution's updates."),
  reboot: z
    .union([z.boolean(), z.literal('always')], { error: 'must be true, false or always' })
    .optional()
    .describe('Reboot each node: true where its OS asks for it, or always.'),
});

const REASON_HINT = 'needs a reason, which the plan shows beside the warning';
const reason = z.string({ error: REASON_HINT }).trim().min(1, REASON_HINT);

/** A section may be empty, as it is when its lines are commented out. `nodes` may not: that would mean every node. */
export const configSchema = z
  .strictObject({
    $schema: text.optional(),
    version: z.literal(FORMAT_VERSION).optional().describe('The version of this format, not of Kubernetes.'),
    to: version.optional().describe('1.33.4, or 1.33 for its newest patch.'),
    nodes: texts.min(1).optional().describe('Only these nodes, or the groups cp and workers.'),
    selector: text.optional().describe('Only the nodes with these labels, as in kubectl.'),
    kubeconfig: text.optional().describe('As in kubectl.'),
    context: text.optional().describe('As in kubectl.'),
    ssh: ssh.nullish(),
    ignore: z.record(text, reason).nullish().describe('Checks whose blockers become warnings, each with a reason.'),
    cniManifest: text.optional().describe('A manifest to compare the running CNI with.'),
    externalEtcdBackedUp: z.boolean().optional().describe('You keep your own fresh backup of an external etcd.'),
    maxParallel: maxParallel.optional().describe('Most workers out of service at once.'),
    everyMinor: z.boolean().optional().describe('Drain each worker for every minor, and not once.'),
    soak: duration.optional().describe('How long to hold after the first worker, with the gates running.'),
    drainTimeout: duration.optional().describe('How long a drain may take.'),
    surge: z.boolean().optional().describe('Start an extra pod first, for a Deployment that would go dark.'),
    waitForJobs: duration.optional().describe("How long a drain waits for its node's Jobs to finish."),
    deleteEmptyDirData: z.boolean().optional().describe('Evict pods with emptyDir volumes, whose data is lost.'),
    force: z.boolean().optional().describe('Evict pods without a controller, which do not come back.'),
    gateTimeout: duration.optional().describe('How long a gate may take to pass.'),
    skipGates: z.array(z.enum(GATES)).nullish().describe('Gates to go on without.'),
    gates: z.array(gate).nullish().describe('Your own gates, which must pass before each drain.'),
    probe: probe.nullish(),
    binaries: text.optional().describe('A folder on the nodes, or a URL, with binaries for nodes without packages.'),
    keepBackups: z.int().min(1).optional().describe('How many backups each node keeps.'),
    backupCopy: text.optional().describe('A folder on this machine for an encrypted copy of the backup.'),
    fastRestart: z.boolean().optional().describe('End an API server that can no longer serve, without waiting.'),
    rehearsal: z.boolean().optional().describe('Whether apply rehearses on a copy: always, or never.'),
    with: extras.nullish().describe('What moves beside Kubernetes.'),
    rebootTimeout: duration.optional().describe('How long a node may take to come back from a reboot.'),
    calicoManifests: text.optional().describe("A file, a folder or a URL, in place of Calico's releases."),
    podRange: text.transform(parsedBy(parsePodRange)).optional().describe('Where fix cidr-overlap moves the pods.'),
    kubeadm: kubeadm.nullish().describe('Passed to kubeadm.'),
    hooks: z.strictObject(hookLists).nullish().describe('Your own commands, run at these points.'),
  })
  .meta({ title: 'upgrade.yaml', description: 'Settings and hooks for kubeadm-upgrade.' });

export type ConfigFile = z.output<typeof configSchema>;

/** What upgrade.schema.json holds. */
export const jsonSchema = (): z.core.JSONSchema.JSONSchema =>
  z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' });
