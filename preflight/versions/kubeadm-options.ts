import { listOf } from '../../src/base/words.ts';
import { clusterConfiguration } from '../../src/cluster/kubeadm/config.ts';
import { canSkip, PHASES } from '../../src/cluster/kubeadm/options.ts';
import { atLeast, minorOf, parseVersion } from '../../src/cluster/versions.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { controlPlanes, planesToMove } from '../hosts/support.ts';

/** kubeadm would fail, or run the phase anyway, so `--ignore` cannot help. */
function refusal(phases: string[], draft: Pick<Draft, 'message' | 'impact' | 'fix'>): Draft[] {
  if (phases.length === 0) return [];
  return [{ severity: 'blocker', needsConsent: true, evidence: [`--skip-phases\t${phases.join(',')}`], ...draft }];
}

function run(context: CheckContext): Draft[] {
  const { snapshot, settings, chosen, to } = context;
  const { skipPhases = [] } = settings.kubeadm;
  const known = skipPhases.filter((phase) => PHASES.includes(phase));
  const unknown = skipPhases.filter((phase) => !PHASES.includes(phase));
  // Once `apply` has recorded the version, only `node` is still to run.
  const recorded = parseVersion(clusterConfiguration(snapshot)?.kubernetesVersion);
  const isApplied = recorded !== undefined && atLeast(recorded, to);
  const planes = recorded && !isApplied ? controlPlanes(context) : planesToMove(context);
  const onPlanes = planes.some((node) => chosen.has(node)) ? known : [];
  const tooEarly = onPlanes.filter(
    (phase) => !canSkip('apply', phase, to) && !(isApplied && canSkip('node', phase, to)),
  );
  return [
    ...refusal(unknown, {
      message: `kubeadm upgrade has no phase ${listOf(unknown)} that can be skipped`,
      fix: `Correct --skip-phases. The phases are ${listOf(PHASES, Infinity)}.`,
    }),
    ...refusal(tooEarly, {
      message: `kubeadm ${minorOf(to)} cannot skip ${listOf(tooEarly)} on a control plane`,
      impact: '`kubeadm upgrade apply` has --skip-phases only from 1.32.',
      fix: `Upgrade to 1.31 without --skip-phases, and use it from there.${
        tooEarly.some((phase) => phase.startsWith('addon'))
          ? ' Until then, kubeadm leaves an add-on alone only if its ConfigMap is absent.'
          : ''
      }`,
    }),
    ...refusal(
      onPlanes.filter((phase) => phase === 'control-plane' && !tooEarly.includes(phase)),
      {
        message: 'The control plane cannot be upgraded with its phase skipped',
        impact: 'kubeadm would record the new version, and leave the old components running.',
        fix: 'Remove control-plane from --skip-phases.',
      },
    ),
  ];
}

export const kubeadmOptions: Check = {
  id: 'kubeadm-options',
  title: "The phases that you skip exist in each hop's kubeadm",
  looksAt:
    'Each name in --skip-phases, against the phases of `kubeadm upgrade apply` and `kubeadm upgrade node` in each hop.',
  why: 'kubeadm refuses a phase or a flag that it does not have, after its package has been installed. `kubeadm upgrade apply` has --skip-phases only from 1.32.',
  fix: 'Correct or remove the name. --ignore does not apply to this check.',
  needs: [],
  askedFor: ({ kubeadm }) => Boolean(kubeadm.skipPhases?.length),
  perHop: true,
  run,
};
