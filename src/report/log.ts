import { randomBytes } from 'node:crypto';
import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, UpgradeError } from '../base/errors.ts';
import { redactText } from '../base/redact.ts';
import type { RunEvent } from '../model/events.ts';
import type { Plan } from '../model/plan.ts';
import type { Step } from '../model/stage.ts';
import { stateDir } from '../system/state-dir.ts';
import { clean, cleanLine } from './clean.ts';
import { clusterLine } from './document.ts';
import { qualifiersOf } from './findings.ts';
import { asText } from './formats/text.ts';
import { gateResults } from './gates.ts';
import { rehearsalResults } from './rehearsal.ts';
import { headlineOf, titleOf } from './plan.ts';
import { createEventRedactor } from './redact-events.ts';
import { downtimeRows } from './run.ts';

interface LogFile {
  path: string;
  onEvent(event: RunEvent): void;
  close(): void;
}

/** Each whole line is written before `onEvent` returns, so a kill cannot lose it. */
export function openLog(): LogFile {
  const { path, descriptor } = createFile();
  const redactor = createEventRedactor();
  const linesFor = createLogWriter();
  let state: 'open' | 'failing' | 'closed' = 'open';

  function write(events: RunEvent[]): void {
    if (state === 'closed') return;
    try {
      writeFileSync(descriptor, events.map(linesFor).join(''));
    } catch (error) {
      // A full disk here is no reason to stop in the middle of a node.
      if (state === 'open') process.stderr.write(`The log is incomplete: ${cleanLine(messageOf(error))}\n`);
      state = 'failing';
    }
  }

  return {
    path,
    onEvent: (event) => write(redactor.accept(event)),
    close() {
      write(redactor.flush());
      if (state !== 'closed') closeSync(descriptor);
      state = 'closed';
    },
  };
}

function createFile(): { path: string; descriptor: number } {
  const name = `${new Date().toISOString().slice(0, 19).replaceAll(':', '')}Z-${randomBytes(3).toString('hex')}.log`;
  const create = (path: string): { path: string; descriptor: number } => ({
    path,
    descriptor: openSync(path, 'wx', 0o600),
  });
  try {
    const folder = join(stateDir(), 'logs');
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return create(join(folder, name));
  } catch {
    try {
      return create(join(tmpdir(), `kubeadm-upgrade-${name}`));
    } catch (error) {
      throw new UpgradeError(
        `Cannot create a log file (${messageOf(error)}). Set XDG_STATE_HOME to a writable folder.`,
      );
    }
  }
}

const UNWRAPPED = { width: Infinity, colour: false };

/** Returns a function that formats each event for the log. Every line has its time and step, for grep. */
export function createLogWriter(): (event: RunEvent) => string {
  let planned = new Map<string, Step>();
  const waits = new Map<string, string>();

  function describe(event: RunEvent): string[] {
    switch (event.type) {
      case 'plan':
        planned = new Map(event.plan.steps.map((step) => [step.id, step]));
        return describePlan(event.plan);
      case 'step-started': {
        const step = planned.get(event.step);
        waits.delete(event.step);
        if (!step) return [`started: ${event.title}${event.node ? ` (${event.node})` : ''}`];
        return [`started: ${event.title} (${howRun(step)})`, ...prefixed('$', step.command)];
      }
      case 'step-output':
        return prefixed('|', event.text);
      case 'step-waiting':
        if (waits.get(event.step) === event.reason) return [];
        waits.set(event.step, event.reason);
        return prefixed('waiting:', event.reason);
      case 'step-finished':
        return [`${event.result} after ${event.seconds.toFixed(1)}s`, ...prefixed('error:', event.error)];
      case 'gates':
        return event.results.flatMap((result) =>
          prefixed(`gate ${result.status}:`, asText(gateResults([result]), UNWRAPPED)),
        );
      case 'rehearsal':
        return prefixed('rehearsal:', asText(rehearsalResults([event.rehearsal]), UNWRAPPED));
      case 'evicted':
        return [`evicted: ${event.pod}`];
      case 'downtime':
        return downtimeRows(event.downtime).map((row) => `downtime: ${row.filter(Boolean).join(', ')}`);
      case 'notice':
        return prefixed(`${event.level}:`, event.message);
      case 'finished':
        return [...prefixed(`finished, ${event.outcome}:`, event.message), ...prefixed('to resume:', event.resume)];
    }
  }

  return (event) => {
    const source = 'step' in event ? event.step : 'run';
    return describe(event)
      .map((line) => `${cleanLine(`${event.time} [${source}]`)} ${clean(redactText(line)).replaceAll('\n', ' ')}\n`)
      .join('');
  };
}

function howRun(step: Step): string {
  if (step.action.type === 'shell') return `on ${step.node}, as root`;
  return step.action.type === 'local' ? 'on this machine' : 'built in; these are the commands to do it by hand';
}

function describePlan(plan: Plan): string[] {
  return [
    `${titleOf(plan)}. ${headlineOf(plan)}`,
    ...(plan.cluster ? [clusterLine(plan.cluster)] : []),
    ...plan.findings.map((finding) =>
      [`${finding.severity} ${finding.check}: ${finding.message}.`, ...qualifiersOf(finding)].join(' '),
    ),
    ...plan.skipped.map(({ check, reason }) => `check skipped: ${check}: ${reason}`),
    ...plan.partial.map(({ check, reason }) => `check partial: ${check}: ${reason}`),
  ];
}

/** Redacts before it splits, since a secret such as a private key spans lines. */
function prefixed(prefix: string, text: string | undefined): string[] {
  const lines = redactText(text ?? '').split(/[\r\n]+/);
  return lines.filter((line) => line !== '').map((line) => `${prefix} ${line}`);
}
