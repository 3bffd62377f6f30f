import { componentPods, componentVersion } from '../../src/cluster/objects.ts';
import { unique } from '../../src/base/collections.ts';
import { ASSUMED_IMAGE, targetImages } from '../../src/cluster/kubeadm/images.ts';
import { clusterConfiguration } from '../../src/cluster/kubeadm/config.ts';
import { hasExternalEtcd } from '../../src/cluster/kubeadm/etcd.ts';
import { atLeast, imageVersion, minorOf } from '../../src/cluster/versions.ts';
import { listOf } from '../../src/base/words.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { health, slowDisks, twoMembers } from './etcd-members.ts';
import { ETCD_FLOORS } from './facts/etcd.ts';
import { controlPlanes, finding, planesToMove } from './support.ts';

/** By image tag, which is what kubeadm goes by. */
function floors(context: CheckContext, planes: string[]): Draft[] {
  const { snapshot, to, from, settings } = context;
  const image = targetImages(snapshot, to).find(({ component }) => component === 'etcd')?.reference;
  const next = imageVersion(image);
  const floor = next && ETCD_FLOORS[minorOf(next)];
  if (!next || !floor || settings.kubeadm.etcdUpgrade === false) return [];
  const running = planes.flatMap((node) => {
    const version = componentVersion(snapshot, node, 'etcd');
    return version && !atLeast(version, floor.advised) ? [{ node, version, text: `etcd ${version}` }] : [];
  });
  const tooOld = running.some(({ version }) => !atLeast(version, floor.required));
  const isGuess = componentPods(snapshot.resources.pods ?? [], 'etcd').some(
    ({ metadata }) => metadata.annotations?.[ASSUMED_IMAGE],
  );
  const least = tooOld ? `${floor.required}, the least` : `${floor.advised}, the release advised`;
  return finding(running, (on) => ({
    severity: tooOld && !isGuess ? 'blocker' : 'warning',
    message: `etcd on ${on} ${isGuess ? 'may be' : 'is'} older than ${least} for the move to ${minorOf(next)}`,
    objects: running.map(({ node }) => `Pod/kube-system/etcd-${node}`),
    impact: tooOld ? 'The new member may fail to start.' : floor.risk,
    fix: `The newest patch of ${minorOf(from)} may bring a newer etcd. If it does not, set this image in /etc/kubernetes/manifests/etcd.yaml, one control plane at a time:\n  ${image?.replace(/:[^:]*$/, '')}:${floor.advised}-0`,
  }));
}

function externalBackup(context: CheckContext, planes: string[]): Draft[] {
  const { snapshot, settings } = context;
  const hosts = planes.map((node) => snapshot.hosts?.[node]);
  const endpoints = clusterConfiguration(snapshot)?.etcd?.external?.endpoints;
  if (!hasExternalEtcd(snapshot) || settings.externalEtcdBackedUp || hosts.some((host) => host?.externalEtcdctl))
    return [];
  const named = endpoints ?? unique(hosts.flatMap((host) => host?.etcd?.members.map(({ name }) => name) ?? []));
  return [
    {
      severity: 'warning',
      message: 'The run cannot back up the external etcd',
      nodes: planes,
      objects: planes.map((node) => `Node/${node}`),
      evidence: [`etcd\t${listOf(named)}`, `${listOf(planes, 3)}\tno etcdctl that is known to reach it`],
      impact: 'There would be no snapshot to roll back to.',
      fix: 'Install etcdctl on a control plane. Or take a snapshot yourself, and confirm it with --external-etcd-backed-up:\n  etcdctl snapshot save before-upgrade.db',
    },
  ];
}

function run(context: CheckContext): Draft[] {
  const planes = controlPlanes(context);
  const { snapshot } = context;
  const isKnown = (node: string): boolean =>
    Boolean(snapshot.hosts?.[node]?.etcd ?? componentVersion(snapshot, node, 'etcd'));
  if (!planes.some(isKnown) && !hasExternalEtcd(snapshot)) {
    return context.skip('neither the hosts nor the etcd pods were read; collect with `upgrade snapshot cluster.json`');
  }
  const beforeMoving =
    planesToMove(context).length > 0 ? [...floors(context, planes), ...externalBackup(context, planes)] : [];
  const asked = planes.some((node) => context.chosen.has(node) || snapshot.hosts?.[node]?.etcd);
  if (!asked) context.missing("no control plane was asked for etcd's health");
  return [...health(context, planes), ...twoMembers(context, planes), ...slowDisks(context, planes), ...beforeMoving];
}

export const etcdHealth: Check = {
  id: 'etcd-health',
  title: 'The health and version of etcd',
  looksAt:
    "etcd's members, quorum, alarms, size and speed of writing, as its own etcdctl reports them on each control plane; and each member's image tag against the patch release that the next etcd minor asks for. An external etcd is asked from the control planes, with the API server's certificate.",
  why: 'kubeadm restarts each member in turn. With one of three already down, that restart takes the quorum, and the API with it. etcd 3.6 and 3.7 can only be reached from late patches of the minor before.',
  fix: 'Mend or remove the members that are down, clear the alarms, and take the newest patch of the present minor first.',
  needs: [],
  uses: ['hosts', 'pods'],
  perHop: true,
  run,
};
