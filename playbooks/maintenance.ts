/** What `--with containerd,os,reboot` adds to a node's drain, and what is fetched and tried before it. */
import type { ScriptValues } from '../src/base/script.ts';
import { sh } from '../src/base/shell.ts';
import { ignoredBy } from '../src/cluster/ignore.ts';
import type { NodeVersions } from '../src/cluster/node-versions.ts';
import { HELD_PACKAGES } from '../src/cluster/packages/held.ts';
import { IGNORE_PINS } from '../src/cluster/packages/rpm-tools.ts';
import type { ContainerdMove, PackageTool } from '../src/model/maintenance.ts';
import { CONTAINERD_KEPT, DRAINED_SUFFIX, HOST_STATE_DIR, REBOOT_MARK, UPGRADING_MARK } from '../src/model/marks.ts';
import type { Stage } from '../src/model/stage.ts';
import { containerdSocket } from './backup.ts';
import { controlPlaneGate } from './gates.ts';
import { HOLDS } from './packages.ts';
import { commandOf, type Hop, MINUTES, onNode, stage, type Task, typed } from './step.ts';

const STAGE = `${HOST_STATE_DIR}/containerd`;
/** Guesses for a virtual machine. The lab's containers would flatter them. */
const EXPECTED_SECONDS = { containerd: 20, os: 2 * MINUTES, reboot: 90 };
const PACKAGE_WORK = { detached: true, printsMirrors: true, timeoutSeconds: 60 * MINUTES };

const commandFor = (tool: PackageTool): string => ({ apt: 'apt-get', dnf: 'dnf', dnf5: 'dnf', yum: 'yum' })[tool];

function containerdValues(tool: PackageTool, move: ContainerdMove): ScriptValues {
  const TOOL = tool === 'apt' ? '' : [tool, '-y', ...IGNORE_PINS[tool]];
  return { STAGE, MANAGER: tool, TOOL, PACKAGE: move.package, RELEASE: move.release };
}

const programValues = ({ program, config, version }: ContainerdMove): ScriptValues => ({
  PROGRAM: program,
  CONFIG: config,
  VERSION: version,
});

const osValues = (tool: PackageTool): ScriptValues => ({
  MANAGER: tool,
  HELD: HELD_PACKAGES,
  FOLDER: `${HOST_STATE_DIR}/updates`,
});

const named = ({ version }: ContainerdMove): string =>
  version === '*' ? 'the newest containerd' : `containerd ${version.replace('.*', '')}`;

function fetchAndTryContainerd(node: string, tool: PackageTool, move: ContainerdMove): Task[] {
  return [
    onNode(node, {
      name: 'download-containerd',
      title: `Download ${named(move)} on ${node}`,
      why: 'Nothing restarts here yet, so a missing package or a slow mirror costs nothing now.',
      script: { name: 'maintenance/download-containerd', values: containerdValues(tool, move) },
      doneWhen: { name: 'maintenance/containerd-downloaded', values: { STAGE, RELEASE: move.release } },
      ...PACKAGE_WORK,
    }),
    onNode(node, {
      name: 'try-containerd',
      title: "Try the new containerd on this node's configuration",
      why: 'One that refuses it would not come back after the drain. The trial has empty storage and no network.',
      script: { name: 'maintenance/try-containerd', values: { STAGE, ...programValues(move) } },
      check: 'maintenance',
    }),
  ];
}

function downloadUpdates({ settings }: Hop, node: string, tool: PackageTool): Task {
  const SPARES_SOURCES = ignoredBy(settings, 'maintenance', [`Node/${node}`]) !== undefined;
  return onNode(node, {
    name: 'download-updates',
    title: `Download the OS's updates on ${node}`,
    why: 'The node is then out of service for their installation only.',
    script: { name: 'maintenance/download-updates', values: { ...osValues(tool), SPARES_SOURCES } },
    guide: tool === 'apt' ? ['apt-get update'] : [],
    ...PACKAGE_WORK,
  });
}

export function prepareMaintenance(hop: Hop): Stage[] {
  const tasks = [...(hop.maintenance ?? [])].flatMap(([node, { tool, containerd, os }]) => [
    ...(containerd && !containerd.isInstalled ? fetchAndTryContainerd(node, tool, containerd) : []),
    ...(os ? [downloadUpdates(hop, node, tool)] : []),
  ]);
  const title = 'Fetch and try what --with installs';
  return stage({ name: 'download-maintenance', title, kind: 'download', hop: hop.to, pace: 'together' }, tasks);
}

function updateOs(node: string, tool: PackageTool): Task {
  const update = onNode(node, {
    name: 'update-os',
    title: `Apply the OS's updates on ${node}`,
    why: 'Kubernetes and the container runtime are held, and a configuration file that you have edited stays.',
    script: { name: 'maintenance/update-os', values: osValues(tool) },
    guide: [
      `${commandFor(tool)} upgrade${tool === 'apt' ? ' --with-new-pkgs' : ''}   # but Kubernetes and the runtime`,
    ],
    ...PACKAGE_WORK,
  });
  return { ...update, expectedSeconds: EXPECTED_SECONDS.os };
}

function installContainerd({ snapshot }: Hop, node: string, tool: PackageTool, move: ContainerdMove): Task {
  const values = { ...containerdValues(tool, move), KEPT: CONTAINERD_KEPT };
  const SOCKET = containerdSocket(snapshot.hosts?.[node]?.criSocket) ?? containerdSocket();
  const install = onNode(node, {
    name: 'install-containerd',
    title: `Install ${named(move)} on ${node}`,
    why: `The node's own configuration stays, whatever the package brings, and a copy is left in ${CONTAINERD_KEPT}.last.`,
    script: { name: 'maintenance/install-containerd', values: { ...values, ...programValues(move), HOLDS, SOCKET } },
    doneWhen: { name: 'maintenance/containerd-installed', values },
    guide: [
      `${commandFor(tool)} ${sh`install ${`${move.package}${tool === 'apt' ? '=' : '-'}${move.release}`}`}`,
      'systemctl restart containerd',
    ],
    ...PACKAGE_WORK,
  });
  return {
    ...install,
    installs: { name: 'containerd', version: move.release },
    expectedSeconds: EXPECTED_SECONDS.containerd,
  };
}

/** The packages of a drained node. They come before its kubelet, which may need the newer runtime. */
export function installMaintenance(hop: Hop, node: string): Task[] {
  const work = hop.maintenance?.get(node);
  if (!work) return [];
  const { tool, os, containerd } = work;
  return [
    ...(os ? [updateOs(node, tool)] : []),
    ...(containerd ? [installContainerd(hop, node, tool, containerd)] : []),
  ];
}

export function rebootIfDue(hop: Hop, { name: node, controlPlane }: NodeVersions): Task[] {
  const { tool, reboot } = hop.maintenance?.get(node) ?? {};
  if (!reboot) return [];
  const SINCE = reboot.since && Math.floor(Date.parse(reboot.since) / 1000);
  const script = { name: 'maintenance/reboot', values: { MANAGER: tool, MARK: REBOOT_MARK, SINCE } };
  const quorumGate = { ...controlPlaneGate(hop, node), name: 'reboot-gate' };
  return [
    ...(controlPlane ? [{ ...quorumGate, title: `Control-plane gate, before ${node} reboots` }] : []),
    {
      name: 'reboot',
      node,
      title: `Reboot ${node}${reboot.since ? '' : ' if its OS asks for it'}`,
      why: 'The run waits until the node answers from a new boot. A rerun does not reboot it again.',
      script,
      command: commandOf(script),
      guide: ['systemctl reboot'],
      action: { type: 'reboot', timeoutSeconds: hop.settings.rebootTimeoutSeconds },
      expectedSeconds: EXPECTED_SECONDS.reboot,
    },
  ];
}

/** A cordon does not show whether its drain had ended, and only then may a rerun go straight on. */
export function markDrained(node: string, goingTo: string): Task {
  const value = goingTo + DRAINED_SUFFIX;
  return {
    name: 'drained',
    node,
    title: `Note that ${node} is drained`,
    why: 'If the run is cut short from here on, the next one finishes the node without another drain.',
    ...typed(sh`kubectl annotate --overwrite node ${node} ${`${UPGRADING_MARK}=${value}`}`),
    guide: [],
    action: { type: 'annotate', key: UPGRADING_MARK, value },
  };
}
