import { script } from '../../../base/script.ts';
import type { Section } from '../section.ts';

function hostSeconds(output: string): number {
  // A date without nanoseconds prints %N as it is, which parseFloat ignores.
  const seconds = Number.parseFloat(output);
  if (Number.isNaN(seconds)) throw new Error('date printed no time');
  return seconds;
}

/**
 * The first and the last section of a script. The first runs after we sent it and the last before we got the answer,
 * which bounds the host's offset however slow the link is. `now` gives our time in seconds, when the answer is parsed.
 */
export function clockSections(sentAt: number, now: () => number): [Section, Section] {
  let max: number | undefined;
  const round = (seconds: number): number => Math.round(seconds * 100) / 100;
  const first: Section = {
    name: 'the clock',
    script: script('collect/clock'),
    parse(output) {
      max = round(hostSeconds(output) - sentAt);
      return {};
    },
  };
  const last: Section = {
    name: 'the clock again',
    script: script('collect/clock'),
    parse: (output) => (max === undefined ? {} : { clockOffset: { min: round(hostSeconds(output) - now()), max } }),
  };
  return [first, last];
}
