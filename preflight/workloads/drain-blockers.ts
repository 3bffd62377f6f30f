import type { Loss } from '../../src/forecast/filters.ts';
import { groupBy } from '../../src/base/collections.ts';
import { ignoredBy } from '../../src/cluster/ignore.ts';
import { consentTo, emptyDirsOf } from '../../src/forecast/consent.ts';
import { uniqueConsent } from '../../src/model/consent.ts';
import { workloadRef } from '../../src/forecast/owners.ts';
import { count } from '../../src/base/words.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { nodesOf } from '../hosts/support.ts';
import { fatesWhere, rowsByWorkload, workloadsOf, type Placed } from './fates.ts';

function about(fates: Placed[]): Pick<Draft, 'nodes' | 'objects' | 'evidence' | 'onlyStopsNodes'> {
  return { nodes: nodesOf(fates), objects: workloadsOf(fates), evidence: rowsByWorkload(fates), onlyStopsNodes: true };
}

const losing = (context: CheckContext, loss: Loss): Placed[] =>
  fatesWhere(context, ({ losses }) => losses.includes(loss));

/** Once the user has agreed, the finding stays as a note of what will be lost. */
function consent(
  kind: Loss | 'drain-blockers',
  fates: Placed[],
  { given, flag, advice }: { given: boolean; flag: string; advice: string },
): Pick<Draft, 'severity' | 'fix' | 'needsConsent' | 'consent'> {
  if (!given) return { severity: 'blocker', fix: `${advice} To agree, add ${flag}.`, needsConsent: true };
  const objects = uniqueConsent(fates.flatMap(({ pod }) => consentTo(kind, pod)));
  return { severity: 'info', fix: `Nothing: you agreed to this with ${flag}.`, consent: objects };
}

function emptyDirs(context: CheckContext): Draft[] {
  const fates = losing(context, 'empty-dir');
  if (fates.length === 0) return [];
  return [
    {
      ...about(fates),
      evidence: rowsByWorkload(fates, ({ pod }) => `emptyDir ${emptyDirsOf(pod).join(', ')}`),
      message: `Draining would delete the emptyDir data of ${count(fates.length, 'pod')}`,
      impact: 'Their replacements start with those volumes empty.',
      ...consent('empty-dir', fates, {
        given: context.settings.deleteEmptyDirData,
        flag: '--delete-emptydir-data',
        advice: 'Such data is often only a cache; copy out any that you need.',
      }),
    },
  ];
}

function barePods(context: CheckContext): Draft[] {
  const fates = losing(context, 'no-controller');
  if (fates.length === 0) return [];
  return [
    {
      ...about(fates),
      message: `Draining would delete ${count(fates.length, 'pod')} with no controller`,
      impact: 'Nothing recreates such a pod.',
      ...consent('no-controller', fates, {
        given: context.settings.force,
        flag: '--force',
        advice: 'Put each under a Deployment, or save its manifest to apply later.',
      }),
    },
  ];
}

/** Only a warning: the garbage collector removes such pods within moments, and a dump may simply lack the DaemonSet. */
function orphans(context: CheckContext): Draft[] {
  const fates = losing(context, 'deleted-daemonset');
  if (fates.length === 0) return [];
  return [
    {
      ...about(fates),
      severity: 'warning',
      message: `No DaemonSet was found for ${count(fates.length, 'pod')} that one should own`,
      impact: 'If they are still there when their node is drained, the run stops before it cordons the node.',
      fix: 'If the DaemonSet was deleted, wait for its pods to go, or add --force to have the drain delete them.',
      ...(context.settings.force && {
        impact: 'If they are still there when their node is drained, they are deleted.',
        ...consent('deleted-daemonset', fates, { given: true, flag: '--force', advice: '' }),
      }),
    },
  ];
}

/** No data is lost, so --ignore applies to this too. The user then needs no --force, which would also delete bare pods. */
function tiedVolumes(context: CheckContext): Draft[] {
  const tied = fatesWhere(context, (fate) => fate.tiedByVolume);
  const isIgnored = ({ pod }: Placed): boolean =>
    Boolean(ignoredBy(context.settings, 'drain-blockers', [workloadRef(pod)]));
  const { force } = context.settings;
  const flag = force ? '--force' : '--ignore drain-blockers, or --force';
  return [...groupBy(tied, isIgnored).values()].map((fates) => ({
    ...about(fates),
    message: `A volume ties ${count(fates.length, 'pod')} to one node`,
    impact: 'Each is down from its eviction until its node is back. The data stays.',
    ...consent('drain-blockers', fates, {
      given: force,
      flag,
      advice: 'Make sure that each may be down for some minutes.',
    }),
    needsConsent: false,
    faults: fates.flatMap(({ pod }) => consentTo('drain-blockers', pod)),
  }));
}

export const drainBlockers: Check = {
  id: 'drain-blockers',
  title: 'Pods that a drain may evict only with your consent',
  looksAt:
    'The pods on each node to be drained, through the filters of kubectl drain: pods with no controller, and pods with emptyDir data. Also pods whose persistent volume exists on one node only.',
  why: 'Evicting a pod with no controller deletes it permanently, and evicting a pod deletes its emptyDir data. A pod with a local volume keeps its data, but cannot run until its node is back.',
  fix: 'Agree with --delete-emptydir-data and --force, as in kubectl. --ignore is never consent to delete anything, so it applies only to the finding about local volumes.',
  needs: ['nodes', 'pods'],
  uses: ['daemonSets', 'persistentVolumes'],
  run: (context) => [emptyDirs, barePods, orphans, tiedVolumes].flatMap((find) => find(context)),
};
