import { z } from 'zod';
import { UsageError } from '../base/errors.ts';

const HOUR_MS = 3600_000;
const TIME_OF_DAY = /^([01]?\d|2[0-3]):([0-5]\d)$/;
const moment = z.iso.datetime({ local: true, offset: true });

/** The nearest moment with this time of day, past or future: at 14:05, 14:00 must not mean tomorrow. */
function nearest(hours: number, minutes: number, now: Date): Date {
  const on = (days: number): Date => new Date(now.getFullYear(), now.getMonth(), now.getDate() + days, hours, minutes);
  const distance = (time: Date): number => Math.abs(time.getTime() - now.getTime());
  return [on(-1), on(0), on(1)].reduce((best, time) => (distance(time) < distance(best) ? time : best));
}

/** The end of a change window: `14:00` on this machine's clock, or an ISO date and time. */
export function parseUntil(text: string, now = new Date()): Date {
  const [, hours, minutes] = TIME_OF_DAY.exec(text) ?? [];
  if (!hours && !moment.safeParse(text.replace(/(T\d\d:\d\d)(?!:)/, '$1:00')).success)
    throw new UsageError(`${JSON.stringify(text)} is not a time; write it like 14:00, or 2027-01-09T14:00+01:00.`);
  const until = hours ? nearest(Number(hours), Number(minutes), now) : new Date(text);
  if (until <= now)
    throw new UsageError(`--until ${text} has passed. For a time more than 12 hours ahead, give its date.`);
  if (until.getTime() - now.getTime() > 168 * HOUR_MS)
    throw new UsageError(`--until ${text} is more than a week ahead.`);
  return until;
}
