import { unique } from '../../../base/collections.ts';
import type { EtcdFacts, EtcdMember } from '../../../model/host-facts.ts';
import { redactText } from '../../../base/redact.ts';
import { script } from '../../../base/script.ts';
import { filesOf, valueOf, valuesOf, type Section } from '../section.ts';

interface EndpointHealth {
  endpoint: string;
  health: boolean;
  error?: string;
}

interface EndpointStatus {
  Endpoint: string;
  Status: { version?: string; dbSize?: number };
}

/** What etcdctl says when etcd itself is at fault, and not our way of asking. */
const ETCD_IS_DOWN = /no etcd container is running|deadline exceeded|no leader|connection refused/;

/** etcdctl prints its JSON on one line, among log lines. */
function jsonList<Item>(text = ''): Item[] {
  const line = text.split('\n').find((each) => each.startsWith('['));
  return line ? (JSON.parse(line) as Item[]) : [];
}

/** Too few writes say nothing about a disk. */
const LEAST_WRITES = 200;

/** The seconds that one write in a hundred took at least, from a histogram of etcd's. */
function slowestPercent(metrics: string, name: string): number | undefined {
  const line = new RegExp(String.raw`^etcd_disk_${name}_duration_seconds_bucket\{le="(.+)"\} (\S+)$`, 'gm');
  const buckets = [...metrics.matchAll(line)].map(([, bound, count]) => ({
    bound: Number(bound),
    count: Number(count),
  }));
  const total = buckets.at(-1)?.count ?? 0;
  return total < LEAST_WRITES ? undefined : (buckets.findLast(({ count }) => count < total * 0.99)?.bound ?? 0);
}

function parseStacked(output: string): EtcdFacts {
  const files = filesOf(output);
  const listing = files.get('members') ?? '';
  const rows = listing.split('\n').filter((line) => /^[0-9a-f]+, /.test(line));
  if (rows.length === 0) {
    const problem = listing.trim().split('\n').at(-1) ?? '';
    const toolFailed = /^(ctr: |.*level=fatal|FATA|.*Docker daemon|.*docker API)/m.test(listing);
    if (toolFailed || !ETCD_IS_DOWN.test(problem))
      throw new Error(listing.trim().split('\n')[0] || 'etcdctl printed nothing');
    return { members: [], alarms: [], problem };
  }

  const health = jsonList<EndpointHealth>(files.get('health'));
  const statuses = jsonList<EndpointStatus>(files.get('status'));
  if (health.length === 0) throw new Error("etcdctl did not report the members' health");
  const members = rows.map((row): EtcdMember => {
    const [id = '', state, name, , clientUrls = '', learner] = row.split(', ');
    const urls = clientUrls.split(',');
    const answers = health.filter(({ endpoint }) => urls.includes(endpoint));
    const status = statuses.find(({ Endpoint }) => urls.includes(Endpoint))?.Status;
    // An alarm makes every member call itself unhealthy; it is reported once, as an alarm.
    const healthy = answers.some(({ health, error }) => health || error?.startsWith('Active Alarm'));
    return {
      name: name || id,
      healthy,
      learner: learner === 'true' || undefined,
      version: status?.version,
      dbBytes: status?.dbSize,
      problem: healthy ? undefined : (answers[0]?.error ?? state),
    };
  });
  const metrics = files.get('metrics') ?? '';
  return {
    members,
    alarms: unique(files.get('alarms')?.match(/(?<=alarm:)\w+/g) ?? []),
    fsyncSeconds: slowestPercent(metrics, 'wal_fsync'),
    commitSeconds: slowestPercent(metrics, 'backend_commit'),
  };
}

export function stackedEtcd(certificatesDir: string | undefined): Section {
  return {
    name: "etcd's health",
    script: script('collect/stacked-etcd', { CERTIFICATES_DIR: certificatesDir || '/etc/kubernetes/pki' }),
    parse: (output) => (output ? { etcd: parseStacked(output) } : {}),
  };
}

function parseEndpoint(line: string): EtcdMember {
  const [url = '', ...rest] = line.split(' ');
  const answer = rest.join(' ');
  const healthy = /"health": ?"true"/.test(answer);
  const version = /"etcdserver": ?"([^"]+)"/.exec(answer)?.[1];
  return { name: redactText(url), healthy, version, problem: healthy ? undefined : redactText(answer).slice(0, 120) };
}

export const externalEtcd: Section = {
  name: "the external etcd's health",
  script: script('collect/external-etcd'),
  parse(output) {
    if (!output) return {};
    const dbBytes = Math.max(0, ...valuesOf(output, 'size').map(Number)) || undefined;
    const members = valuesOf(output, 'endpoint').map((line) => ({ ...parseEndpoint(line), dbBytes }));
    const externalEtcdctl = valueOf(output, 'etcdctl') === 'yes';
    if (valueOf(output, 'member') && !externalEtcdctl && !members.some(({ healthy }) => healthy))
      return { etcd: { members: [], alarms: [], problem: 'there is no /etc/kubernetes/manifests/etcd.yaml' } };
    return { etcd: { external: true, members, alarms: [] }, externalEtcdctl };
  },
};
