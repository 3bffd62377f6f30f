/** The record of a run, made from its events. */
import { REDACTED, redactText } from '../base/redact.ts';
import { count, duration, listOf } from '../base/words.ts';
import type { Outcome, RunEvent, RunEventBody } from '../model/events.ts';
import type { Downtime, Outage } from '../model/gate.ts';
import type { Plan } from '../model/plan.ts';
import { card, code, type Content, momentOf, prose, type Report, section, table, verdict } from './document.ts';
import { findingCards } from './findings.ts';
import { gateResults } from './gates.ts';
import { planForDocument } from './plan.ts';
import { redactEvent } from './redact-events.ts';
import { rehearsalResults } from './rehearsal.ts';
import { labelOf } from './steps.ts';
import type { Mark } from './style.ts';

/** One attempt at a step. A step that failed can have another. */
interface Attempt {
  label: string;
  /** Seconds since the run began. */
  start: number;
  seconds: number;
  result: 'done' | 'already-done' | 'failed' | 'unfinished';
  error?: string;
  evicted: number;
}

const MARK_OF: Record<Outcome | Attempt['result'], Mark> = {
  done: 'good',
  'already-done': 'good',
  failed: 'bad',
  blocked: 'bad',
  'gate-failed': 'bad',
  'out-of-time': 'warning',
  interrupted: 'warning',
  unfinished: 'warning',
};

/** How a run ended, and the command that resumes it. */
export function outcomeOf({ outcome, message, resume }: Extract<RunEventBody, { type: 'finished' }>): Content {
  const [headline = '', ...rest] = redactText(message).split('\n');
  const lead = resume?.includes(REDACTED) ? `To resume, with the real text in place of ${REDACTED}:` : 'To resume:';
  return verdict(MARK_OF[outcome], headline, rest.join('\n'), resume && [lead, code(resume)]);
}

const secondsIn = (outages: Outage[]): number => outages.reduce((sum, { seconds }) => sum + seconds, 0);
const totalOf = (outages: Outage[]): string =>
  duration(secondsIn(outages)) + (outages.some(({ ongoing }) => ongoing) ? ', still down' : '');
const longestFirst = ({ services = [] }: Downtime): NonNullable<Downtime['services']> =>
  services.toSorted((one, other) => secondsIn(other.outages) - secondsIn(one.outages));

export function downtimeInShort(downtime: Downtime): string {
  const api = downtime.api.length > 0 ? `The API was down for ${totalOf(downtime.api)}.` : 'The API was not seen down.';
  if (!downtime.services) return `${api} The Services could not be watched.`;
  const services = longestFirst(downtime).map(({ service, outages }) => `${service} (${totalOf(outages)})`);
  return `${api} ${services.length > 0 ? `Without a ready endpoint: ${listOf(services, 4)}.` : 'No Service was seen without a ready endpoint.'}`;
}

export function downtimeRows(downtime: Downtime): string[][] {
  const rowOf = (name: string, outages: Outage[]): string[] => {
    const each = outages.map(({ from, seconds }) => `${duration(seconds)} from ${from.slice(11, 19)}`);
    return [name, totalOf(outages), listOf(each, 6)];
  };
  return [
    rowOf('API', downtime.api),
    ...longestFirst(downtime).map(({ service, outages }) => rowOf(`Service ${service}`, outages)),
  ];
}

function downtimeOf(downtime: Downtime): Content {
  return section(
    'Measured downtime',
    downtimeInShort(downtime),
    table(['Of', 'Total', 'Outages (UTC)'], downtimeRows(downtime)),
  );
}

function timelineOf(attempts: Attempt[], total: number): Content {
  const fraction = (seconds: number): number => Math.min(1, Math.max(0, seconds / (total || 1)));
  return table(
    ['Start', 'Step', 'Took', 'Result'],
    attempts.map(({ start, label, seconds, result, evicted }) => {
      const pods = evicted > 0 ? `, ${count(evicted, 'pod')} evicted` : '';
      return [`+${duration(start)}`, label, duration(seconds), result.replace('-', ' ') + pods];
    }),
    attempts.map(({ start, seconds, result }) => [
      { style: `bar ${MARK_OF[result]}`, from: fraction(start), to: fraction(start + seconds) },
    ]),
  );
}

/** What happened, and then the plan that it followed. */
export function runReport(plan: Plan, format: 'markdown' | 'html', history: readonly RunEvent[]): Report {
  const planned = planForDocument(plan, format);
  const events = history.map(redactEvent);
  const [first, last] = [events[0], events.at(-1)];
  if (!first || !last) return planned;
  const secondsAt = (event: RunEvent): number => (Date.parse(event.time) - Date.parse(first.time)) / 1000;
  const total = secondsAt(last);
  const attempts: Attempt[] = [];
  const latest = new Map<string, Attempt>();
  const rounds: { failed: boolean; content: Content }[] = [];

  for (const event of events) {
    const attempt = 'step' in event ? latest.get(event.step) : undefined;
    if (event.type === 'step-started') {
      const start = secondsAt(event);
      const next: Attempt = { label: labelOf(event), start, seconds: total - start, result: 'unfinished', evicted: 0 };
      latest.set(event.step, next);
      attempts.push(next);
    } else if (event.type === 'step-finished' && attempt) {
      Object.assign(attempt, { result: event.result, seconds: event.seconds, error: event.error });
    } else if (event.type === 'evicted' && attempt) {
      attempt.evicted += 1;
    } else if (event.type === 'gates') {
      const title = `At +${duration(secondsAt(event))}: ${attempt?.label ?? event.step}`;
      const failed = event.results.some(({ status }) => status === 'failed');
      rounds.push({ failed, content: section(title, gateResults(event.results)) });
    }
  }

  const finished = events.findLast((event) => event.type === 'finished');
  const laterFindings = events
    .filter((event) => event.type === 'plan')
    .slice(1)
    .flatMap((event) => event.plan.findings);
  const failures = attempts.filter(({ result }) => result === 'failed');
  const shownRounds = rounds.filter(({ failed }, index) => failed || index === 0 || index === rounds.length - 1);
  return {
    ...planned,
    summary: `The run began at ${momentOf(first.time)} and lasted ${duration(total)}.`,
    verdict: finished ? outcomeOf(finished) : verdict('warning', 'The run had not ended when this was written.'),
    body: [
      events.map(
        (event) => event.type === 'notice' && event.level === 'warning' && prose(event.message, { mark: 'warning' }),
      ),
      events.map((event) => event.type === 'downtime' && downtimeOf(event.downtime)),
      section('What blocked a later hop', findingCards(laterFindings, ['blocker'])),
      section(
        'Failed steps',
        failures.map(({ label, error }) => card({ mark: 'bad', kind: 'Failed', title: label }, error)),
      ),
      section(
        'Rehearsal',
        rehearsalResults(events.flatMap((event) => (event.type === 'rehearsal' ? event.rehearsal : []))),
      ),
      section(
        'Gates',
        shownRounds.map(({ content }) => content),
      ),
      section('Timeline', timelineOf(attempts, total)),
      section('The plan', planned.summary, planned.verdict),
      planned.body,
    ],
  };
}
