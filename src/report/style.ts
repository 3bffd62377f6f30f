export interface Style {
  /** The column that prose wraps at. */
  width: number;
  colour: boolean;
}

interface Terminal {
  isTTY?: boolean;
  columns?: number;
}

const PIPE_WIDTH = 100;
const NARROWEST = 40;
/** Longer lines of prose are hard to read, however wide the window. */
const WIDEST = 120;

export function styleFor(stream: Terminal, env: NodeJS.ProcessEnv = process.env): Style {
  const columns = (stream.isTTY && stream.columns) || PIPE_WIDTH;
  return { width: Math.min(Math.max(columns, NARROWEST), WIDEST), colour: wantsColour(stream, env) };
}

/** As in Node itself, FORCE_COLOR wins over NO_COLOR. */
function wantsColour(stream: Terminal, env: NodeJS.ProcessEnv): boolean {
  if (env.FORCE_COLOR) return env.FORCE_COLOR !== '0' && env.FORCE_COLOR !== 'false';
  return !env.NO_COLOR && env.TERM !== 'dumb' && stream.isTTY === true;
}

const CODES = { bold: [1, 22], dim: [2, 22], red: [31, 39], green: [32, 39], yellow: [33, 39], cyan: [36, 39] };
export type Tone = keyof typeof CODES;

/** Paint text only once it is cleaned and laid out: escape codes would count towards its width. */
export function paint(style: Style, tone: Tone | undefined, text: string): string {
  if (!style.colour || !tone || !text) return text;
  const [on, off] = CODES[tone];
  return `\u001b[${on}m${text}\u001b[${off}m`;
}

/** Each state has a symbol of its own, so that nothing depends on colour. */
export const MARKS = {
  good: { symbol: '✔', tone: 'green' },
  bad: { symbol: '✖', tone: 'red' },
  warning: { symbol: '▲', tone: 'yellow' },
  info: { symbol: '•', tone: 'cyan' },
  absent: { symbol: '○', tone: 'yellow' },
} as const;
export type Mark = keyof typeof MARKS;
