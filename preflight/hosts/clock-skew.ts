import { duration } from '../../src/base/words.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { controlPlanes, finding, hostsWith, knownNodes, planesToMove } from './support.ts';

const NOTICEABLE_SECONDS = 5;
/** kubeadm dates a new certificate this far back. To a host that is further behind, it is not yet valid. */
const BACKDATING_SECONDS = 300;
const OUR_OWN_SECONDS = 60;

const FIX =
  'Turn time synchronisation on, and check that it works:\n  sudo timedatectl set-ntp true\n  timedatectl status';

interface Clock {
  node: string;
  min: number;
  max: number;
}

/** How far one clock is certainly ahead of another, whatever the round trips took; negative when behind. */
function lead(clock: Omit<Clock, 'node'>, other: Omit<Clock, 'node'>): number {
  return Math.max(0, clock.min - other.max) - Math.max(0, other.min - clock.max);
}

const describe = (seconds: number, other: string): string =>
  `at least ${duration(Math.abs(seconds))} ${seconds > 0 ? 'ahead of' : 'behind'} ${other}`;

function run(context: CheckContext): Draft[] {
  const clocks = hostsWith(context, knownNodes(context), 'clockOffset', 'the clock').map(
    ([node, { clockOffset }]): Clock => ({ node, ...clockOffset }),
  );
  const planes = controlPlanes(context);
  const reference = clocks.find(({ node }) => planes.includes(node)) ?? clocks[0];
  if (!reference) return context.skip("no host's clock was read");

  const moving = planesToMove(context);
  const signers = clocks.filter(({ node }) => moving.includes(node));
  const tooFarBehind = clocks.flatMap((clock) => {
    const signer = signers.find((each) => lead(clock, each) < -BACKDATING_SECONDS);
    return signer ? [{ node: clock.node, text: describe(lead(clock, signer), signer.node) }] : [];
  });
  const blocked = new Set(tooFarBehind.map(({ node }) => node));
  const skewed = clocks
    .filter((clock) => !blocked.has(clock.node) && Math.abs(lead(clock, reference)) > NOTICEABLE_SECONDS)
    .map((clock) => ({ node: clock.node, text: describe(lead(clock, reference), reference.node) }));
  const fromUs = lead(reference, { min: 0, max: 0 });
  const ours =
    Math.abs(fromUs) > OUR_OWN_SECONDS ? [{ node: reference.node, text: describe(fromUs, 'this machine') }] : [];
  return [
    ...finding(tooFarBehind, (on) => ({
      severity: 'blocker',
      message: `The clock on ${on} is minutes behind a control plane's`,
      impact: 'The certificates that kubeadm renews would not be valid there yet, so the API server would be refused.',
      fix: FIX,
    })),
    ...finding(skewed, (on) => ({
      severity: 'warning',
      message: `The clock on ${on} disagrees with ${reference.node}'s`,
      impact: 'Tokens, leases and heartbeats are judged by the clock.',
      fix: FIX,
    })),
    ...finding(blocked.size > 0 ? [] : ours, () => ({
      severity: 'warning',
      message: "This machine's clock disagrees with the cluster's",
      impact: "Certificates' expiry and the lock's are judged by this machine's clock.",
      fix: FIX,
    })),
  ];
}

export const clockSkew: Check = {
  id: 'clock-skew',
  title: 'Clocks that disagree',
  looksAt:
    "Each host's clock against a control plane's, and against this machine's. Only a difference that the SSH round trip cannot explain counts.",
  why: 'VMs that were suspended wake up with old clocks. kubeadm renews the certificates during an upgrade, and a host more than five minutes behind treats them as not yet valid.',
  fix: 'Run an NTP client on every host.',
  needs: ['hosts'],
  run,
};
