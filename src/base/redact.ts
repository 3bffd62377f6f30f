/** A plain word, so that YAML, JSON and URLs still parse with it in place. */
export const REDACTED = 'REDACTED';

const SECRET_WORD = /passw(or)?d|passphrase|secret|token|credential|apikey|(^|-)(pass|pwd|psk)(-|$)|\w-key(-data)?$/;
/** Names that only speak of a secret: where it is kept, or how long it lasts. */
const ABOUT_A_SECRET = /(file|path|dir|name|namespace|ref|ttl|expiration|mode|(topology|label|taint|public|pub)-key)$/;
/** Switches, empty values and placeholders. */
const NO_CONTENT = /^((true|false)(,[\w=,]*)?|null|\{\}|\[\]|__[A-Z_]+__|\$\(\w+\))?$/;
/** Base64 can begin with a slash too, but has capitals and no dot. */
const PATH = /^((\/[a-z0-9._-]+){2,}|\/[\w./-]+\.\w+)$/;

const isHarmless = (value: string): boolean => NO_CONTENT.test(value) || PATH.test(value);

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(-----END [A-Z ]*PRIVATE KEY-----|$)/g;
const URL_LOGIN = /(:\/\/)[^\s/"']{1,512}@/g;
const AUTHORIZATION = /\b(Bearer |Authorization: Basic )[\w.~+/=-]{8,}/g;
const JWT = /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g;
const BOOTSTRAP_TOKEN = /(?<![\w.-])[a-z0-9]{6}\.(?=[a-z]{0,15}\d)[a-z0-9]{16}(?![\w.-])/g;

const QUOTED = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\n]|'')*'`;
/** The ways of giving a name its value. `lead` ends where the value starts. */
const SETTINGS = [
  { lead: /(?<![\w.-])([\w.-]+)=/g, value: new RegExp(String.raw`${QUOTED}|[^\s"']+`, 'y') },
  { lead: /(?<![\w.-])(--[\w.-]+) +(?!-)/g, value: new RegExp(String.raw`${QUOTED}|[^\s"']+`, 'y') },
  { lead: /"([\w.-]+)" *: */g, value: new RegExp(QUOTED, 'y') },
  { lead: /^[ -]*(\w[\w.-]*): +/gm, value: new RegExp(String.raw`${QUOTED}|[^\s|>{[].*`, 'y') },
];

export function isSecretName(name: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, '$1-$2')
    .replace(/[_.]/g, '-')
    .toLowerCase();
  return SECRET_WORD.test(words) && !ABOUT_A_SECRET.test(words);
}

/** The value of a flag, variable or key: gone if its name says that it is secret, else cleaned as text. */
export function redactValue(name: string, value: string): string {
  return isSecretName(name) && !isHarmless(value) ? REDACTED : redactText(value);
}

/** A whole URL without its login and the values of its query. Any other text, such as a path, stays as it is. */
export function redactUrl(text: string): string {
  if (!/^[a-z][\w+.-]*:\/\//i.test(text)) return text;
  // A password with a raw slash or hash makes a URL that does not parse.
  const login = URL.canParse(text) ? /(?<=^[^/]*\/\/)[^/?#]*@/ : /(?<=^[^/]*\/\/).*@/s;
  return text.replace(login, `${REDACTED}@`).replace(/\?.+/s, `?${REDACTED}`);
}

/** A command line without its secrets. Flags that only name a file, such as `--token-auth-file`, keep their values. */
export function redactArgs(args: string[]): string[] {
  return args.map((arg, index) => {
    const [, flag, value] = /^(--?[\w.-]+)=(.*)$/s.exec(arg) ?? [];
    if (flag !== undefined && value !== undefined) return `${flag}=${redactValue(flag, value)}`;
    const previous = args[index - 1] ?? '';
    const isValue = /^--?[\w.-]+$/.test(previous) && !arg.startsWith('-');
    return isValue ? redactValue(previous, arg) : redactText(arg);
  });
}

/** Removes what can be recognised as a secret from a log, a script or a config file. */
export function redactText(text: string): string {
  const withoutKnownShapes = text
    .replace(PRIVATE_KEY, REDACTED)
    .replace(URL_LOGIN, `$1${REDACTED}@`)
    .replace(AUTHORIZATION, `$1${REDACTED}`)
    .replace(JWT, REDACTED)
    .replace(BOOTSTRAP_TOKEN, REDACTED);
  return SETTINGS.reduce(redactSettings, withoutKnownShapes);
}

function redactSettings(text: string, { lead, value }: { lead: RegExp; value: RegExp }): string {
  let result = '';
  let copiedTo = 0;
  for (const match of text.matchAll(lead)) {
    const start = match.index + match[0].length;
    if (start < copiedTo || !isSecretName(match[1] ?? '')) continue;
    value.lastIndex = start;
    const found = value.exec(text)?.[0] ?? '';
    const quote = /^["']/.exec(found)?.[0] ?? '';
    if (isHarmless(quote ? found.slice(1, -1) : found)) continue;
    result += `${text.slice(copiedTo, start)}${quote}${REDACTED}${quote}`;
    copiedTo = start + found.length;
  }
  return result + text.slice(copiedTo);
}
