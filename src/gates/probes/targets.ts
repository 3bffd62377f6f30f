import { isIPv6 } from 'node:net';
import { nameOf } from '../../cluster/objects.ts';
import type { GateId } from '../../model/gate.ts';
import { PROBE_PORT } from '../../cluster/probe.ts';
import type { LivePod } from '../../model/objects/live.ts';
import type { NetworkState } from '../state.ts';
import { addressesOf, isServing, nodeOf } from '../../cluster/pod-state.ts';

export const TRAFFIC_GATES = ['dns', 'api-service', 'pod-network'] as const;
export type TrafficGate = (typeof TRAFFIC_GATES)[number];
export const isTrafficGate = (gate: GateId): gate is TrafficGate => TRAFFIC_GATES.some((each) => each === gate);

export const DNS_SERVICE = 'the DNS Service';
export const API_SERVICE = 'the API Service';
/** Whatever the kubelet wrote in the pod's resolv.conf, such as NodeLocal DNSCache. */
export const OWN_RESOLVER = 'their own resolver';
export const COREDNS_POD = 'CoreDNS';

/** The most CoreDNS pods, and the most other probes, that one probe calls. */
const MOST_PEERS = 12;

export interface Target {
  gate: TrafficGate;
  label: string;
  /** For a CoreDNS pod, its node. */
  node?: string;
  command: string[];
  /** Whether the command's output shows that the right server answered. */
  isAnswer(output: string, code: number): boolean;
}

const hostPort = (address: string, port: number): string => `${isIPv6(address) ? `[${address}]` : address}:${port}`;

const fetchFrom = (address: string, port: number): string[] => [
  ...['wget', '-q', '-Y', 'off', '-O', '-'],
  `http://${hostPort(address, port)}/`,
];

/** Up to MOST_PEERS items from `start` on, wrapping at the end, so that all probes together cover a long list. */
function ring<Item>(items: readonly Item[], start: number): Item[] {
  const at = start % Math.max(1, items.length);
  return [...items.slice(at), ...items.slice(0, at)].slice(0, MOST_PEERS);
}

function dnsTargets({ dns, apiService }: NetworkState, domain: string, position: number): Target[] {
  const type = isIPv6(apiService?.spec?.clusterIP ?? '') ? 'aaaa' : 'a';
  const ask = (label: string, server: string[]): Target => ({
    gate: 'dns',
    label,
    command: ['nslookup', `-type=${type}`, `kubernetes.default.svc.${domain.replace(/\.$/, '')}.`, ...server],
    isAnswer: (output) => /Name:\s+kubernetes\.default\.svc\.\S+\s+Address/i.test(output),
  });
  const service = dns.service?.spec;
  const targetPort = service?.ports?.find(({ port }) => port === 53)?.targetPort;
  const podPort = typeof targetPort === 'number' ? targetPort : 53;

  const pods = ring(dns.pods.filter(isServing), position * MOST_PEERS).flatMap((pod) =>
    addressesOf(pod)
      .slice(0, 1)
      .map((ip) => ({
        ...ask(`${COREDNS_POD} ${ip} on ${nodeOf(pod)}`, [podPort === 53 ? ip : hostPort(ip, podPort)]),
        node: nodeOf(pod),
      })),
  );
  const ip = service?.clusterIP;
  return [...(ip ? [ask(`${DNS_SERVICE} ${ip}`, [ip])] : []), ask(OWN_RESOLVER, []), ...pods];
}

// Busybox's TLS is unreliable. The API server answers plain HTTP with 400, which proves the round trip too.
function apiTargets({ apiService }: NetworkState): Target[] {
  const { clusterIP, ports } = apiService?.spec ?? {};
  if (!clusterIP) return [];
  const command = fetchFrom(clusterIP, ports?.[0]?.port ?? 443);
  const isAnswer = (output: string): boolean => /HTTP\/1\.\d 400/.test(output);
  return [{ gate: 'api-service', label: `${API_SERVICE} ${clusterIP}`, command, isAnswer }];
}

function peerTargets(probes: readonly LivePod[], position: number): Target[] {
  const peers = ring(probes, position).slice(1);
  return peers.flatMap((peer) =>
    addressesOf(peer).map((ip) => ({
      gate: 'pod-network',
      label: `pod ${ip} on ${nodeOf(peer)}`,
      command: fetchFrom(ip, PROBE_PORT),
      isAnswer: (output) => output.includes(nameOf(peer)),
    })),
  );
}

/** Where the probe at `position` in `probes` sends traffic. */
export function targetsOf(probes: readonly LivePod[], position: number, state: NetworkState, domain: string): Target[] {
  return [...dnsTargets(state, domain, position), ...apiTargets(state), ...peerTargets(probes, position)];
}
