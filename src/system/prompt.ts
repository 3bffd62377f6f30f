import { createInterface, type Interface } from 'node:readline';
import { Writable } from 'node:stream';
import { EXIT, UpgradeError } from '../base/errors.ts';

let lastQuestion: Promise<unknown> = Promise.resolve();
let interrupted = false;

const interruption = (): UpgradeError => new UpgradeError('Interrupted.', EXIT.interrupted);

function openReader(hidden: boolean): Interface {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const output = hidden ? nowhere : process.stderr;
  return createInterface({ input: process.stdin, output, terminal: process.stdin.isTTY, historySize: 0 });
}

/** Undefined when the input has ended. */
function readLine(question: string, hidden: boolean): Promise<string | undefined> {
  // Ctrl-C answers the questions that were queued behind this one too.
  if (interrupted) return Promise.reject(interruption());
  if (process.stdin.readableEnded) return Promise.resolve(undefined);
  const reader = openReader(hidden);
  if (hidden) process.stderr.write(question);
  return new Promise((resolve, reject) => {
    let answer: string | undefined;
    reader.on('SIGINT', () => {
      interrupted = true;
      reader.close();
    });
    reader.on('close', () => {
      if (hidden || answer === undefined) process.stderr.write('\n');
      if (interrupted) reject(interruption());
      else resolve(answer);
    });
    reader.question(question, (line) => {
      answer = line;
      reader.close();
    });
  });
}

/** There is one terminal, so questions are asked one at a time. They go to standard error, apart from the results. */
function ask(question: string, hidden = false): Promise<string | undefined> {
  const answer = lastQuestion.then(() => readLine(question, hidden));
  lastQuestion = answer.catch(() => undefined);
  return answer;
}

/** Adds `[y/N]`. Anything but a yes is a no. */
export async function confirm(question: string): Promise<boolean> {
  return /^y(es)?$/i.test((await ask(`${question} [y/N] `))?.trim() ?? '');
}

/** Reads a line without showing it. */
export async function askSecret(question: string): Promise<string> {
  const answer = await ask(`${question} `, true);
  if (answer === undefined) throw interruption();
  return answer;
}

export async function waitForEnter(message: string): Promise<void> {
  await ask(`${message} `);
}
