import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { builtCli } from '../cluster/support/cli-build.ts';
import { REPOSITORY } from '../lab/layout.ts';

export interface Measurement {
  work: string;
  measured: string;
  goal: string;
  met: boolean;
}

export interface Timed {
  seconds: number;
  code: number;
  /** The start of the standard output. */
  stdout: string;
  stderr: string;
}

const KEPT_OUTPUT_BYTES = 256 * 2 ** 20;

/** Runs a program to its end. Output beyond `keepBytes` is read and dropped. */
export async function timed([command = '', ...args]: string[], keepBytes = KEPT_OUTPUT_BYTES): Promise<Timed> {
  const started = performance.now();
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  const [stdout, stderr] = [gather(child.stdout, keepBytes), gather(child.stderr, KEPT_OUTPUT_BYTES)];
  const [code] = await once(child, 'close');
  return { seconds: (performance.now() - started) / 1000, code, stdout: stdout(), stderr: stderr() };
}

function gather(stream: Readable, keepBytes: number): () => string {
  const chunks: Buffer[] = [];
  let size = 0;
  stream.on('data', (chunk: Buffer) => {
    if (size < keepBytes) chunks.push(chunk);
    size += chunk.length;
  });
  return () => Buffer.concat(chunks).toString();
}

export const cliPath = (): string => join(REPOSITORY, builtCli());

/** A run that failed early would make any figure look good, so it must have planned for every node. */
export function requirePlan({ code, stdout, stderr }: Timed, nodes: number): void {
  if (code !== 0 && code !== 3) throw new Error(`upgrade plan exited with ${code}: ${stderr}`);
  const steps: { node?: string }[] = JSON.parse(stdout).steps;
  const planned = new Set(steps.map((step) => step.node).filter(Boolean)).size;
  if (planned !== nodes) throw new Error(`The plan covers ${planned} nodes of ${nodes}.`);
}

/** The median seconds of two pieces of work, run in turns so that both meet the same noise. */
export async function sideBySide(
  rounds: number,
  ours: () => Promise<Timed>,
  baseline: () => Promise<Timed>,
): Promise<[number, number]> {
  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    times[0].push((await ours()).seconds);
    times[1].push((await baseline()).seconds);
  }
  return [median(times[0]), median(times[1])];
}

const median = (values: number[]): number => values.toSorted((left, right) => left - right)[values.length >> 1]!;

export function ratio(work: string, [ours, baseline]: [number, number], most: number, of: string): Measurement {
  return {
    work,
    measured: `${(ours / baseline).toFixed(2)}× (${ours.toPrecision(3)} s against ${baseline.toPrecision(3)} s)`,
    goal: `at most ${most}× ${of}`,
    met: ours <= most * baseline,
  };
}
