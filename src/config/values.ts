import { UsageError } from '../base/errors.ts';
import { parseCidr } from '../cluster/ranges/cidr.ts';
import type { Extras, Settings } from '../model/settings.ts';
import { didYouMean } from './suggest.ts';

export const DURATION = /^(\d+(\.\d+)?(ms|s|m|h))+$/;
export const PERCENTAGE = /^([1-9]\d?|100)%$/;

const SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600 };
/** Well within what a timer can count. */
const LONGEST_HOURS = 168;

/** Seconds, from a duration as kubectl writes it: `90s`, `5m`, `1h30m`. */
export function parseDuration(text: string): number {
  if (!DURATION.test(text)) {
    throw new UsageError(`${JSON.stringify(text)} is not a duration. Give it a unit, as in 90s, 5m or 1h30m.`);
  }
  const parts = [...text.matchAll(/([\d.]+)([a-z]+)/g)];
  const seconds = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (SECONDS[unit] ?? 0), 0);
  if (seconds === 0 || seconds > LONGEST_HOURS * 3600) {
    throw new UsageError(`${text} is out of range. Every wait has a limit, above 0s and at most ${LONGEST_HOURS}h.`);
  }
  return seconds;
}

export function parseMaxParallel(text: string): Settings['maxParallel'] {
  if (PERCENTAGE.test(text)) return text as `${number}%`;
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new UsageError(`${JSON.stringify(text)} is neither a count of 1 or more, nor a percentage from 1% to 100%.`);
}

export function parsePodRange(text: string): string {
  const range = text.includes('/') ? parseCidr(text) : undefined;
  if (!range) throw new UsageError(`${JSON.stringify(text)} is not a range. Write it like 10.244.0.0/16.`);
  return range.text;
}

const EXTRAS = ['calico', 'containerd', 'os', 'reboot'];
export const RELEASE = /^v?(\d{1,2}\.\d{1,3}(?:\.\d{1,3})?)$/;

/** One item of `--with`: `os`, `containerd=2.1`, `reboot=always`. */
export function parseExtra(text: string): Extras {
  const [, name = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  if (!EXTRAS.includes(name))
    throw new UsageError(`${JSON.stringify(name)} is none of ${EXTRAS.join(', ')}.${didYouMean(name, EXTRAS)}`);
  if (value === undefined) return { [name]: true };
  if (name === 'os') throw new UsageError('os takes no value.');
  if (name === 'reboot') {
    if (value !== 'always') throw new UsageError('Give reboot, or reboot=always.');
    return { reboot: value };
  }
  const release = RELEASE.exec(value)?.[1];
  if (!release) {
    const example = name === 'calico' ? '3.31' : '2.1';
    throw new UsageError(
      `${JSON.stringify(value)} is not a version. Write ${name}=${example} or ${name}=${example}.4.`,
    );
  }
  return { [name]: release };
}
