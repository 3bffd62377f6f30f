/** A plain word, so that YAML, JSON and URLs still parse with it in place. */
export const REDACTED = 'REDACTED';

export const SECRET_IS_MISSING = `its password or token is never stored or printed. Give the URL again, with the real text in place of ${REDACTED}`;

const SECRET_WORD =
  /passw(or)?d|passphrase|secret|token|credential|apikey|(^|-)(pass|pwd|psk)(-|$)|(?<!by)pass$|\w-key(-data)?$/;
/** Names that only describe a secret: where it is kept, or how long it lasts. */
const ABOUT_A_SECRET =
  /(file|path|dir|name|namespace|ref|ttl|expiration|mode|stdin|(topology|label|taint|public|pub)-key)$/;
/** Switches, empty values and placeholders. */
const NO_CONTENT = /^((true|false)(,[\w=,]*)?|True|False|TRUE|FALSE|null|\{\}|\[\]|__[A-Z_]+__;?|\$\(\w+\))?$/;
/** Base64 can begin with a slash too, but has capitals and no dot. */
const PATH = /^((\/[a-z0-9._-]+){2,}|\/[\w./-]+\.\w+)$/;
/** As in a probe. */
const QUERY_OF_A_PATH = /^(\/[^\s?]*\?).+/s;

export const isHarmless = (value: string): boolean => NO_CONTENT.test(value) || PATH.test(value);

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(-----END [A-Z ]*PRIVATE KEY-----|$)/g;
const URL_IN_TEXT = /\b[a-z][a-z\d+]{1,15}:\/\/[^\s"'<>]*[^\s"'<>.,:;)\\]/gi;
/** Also a password with quotes in it, and the login of a proxy, whose address needs no scheme. */
const LOGIN = /(_proxy=["']?(?=[^\s/"']{1,512}@)|:\/\/(?=[^\s/"']{1,256}:[^\s/]{0,256}["'<>]))[^\s/,]{1,512}@/gi;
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
  return isSecretName(name) && !isHarmless(value)
    ? REDACTED
    : redactText(/\s|,/.test(value) ? value : redactUrl(value)).replace(QUERY_OF_A_PATH, `$1${REDACTED}`);
}

/** Some servers take a token as a folder of the path. No name has so long a run of letters with digits or capitals. */
const TOKEN = /(?=[a-zA-Z\d]{16})(?=[a-zA-Z]*\d|[a-z]*[A-Z]+[a-z]+[A-Z])[a-zA-Z\d]*[a-zA-Z]/;

const isPlainQuery = (query: string): boolean =>
  query.split('&').every((part) => /^([a-z_-]{0,15})(=(true|false|\d{1,3}[a-z]{0,2}|__[A-Z]+__))?$/.test(part));

/** Takes the login, the query, the fragment and any token in the path out of a URL. `secrets` are those parts, in their order. */
export function splitUrl(text: string): { shown: string; secrets: string[] } {
  // A password with a raw slash or hash makes a URL that does not parse, or whose port is the password's start.
  const login = URL.canParse(text) && !/^\w+:\/\/[^/@]*:\d*[/?#].*@/.test(text) ? '[^/?#]*' : '.*';
  const parts = new RegExp(`^([a-z][\\w+.-]*://)(?:(${login})@)?([^/?#]*)([^?#]*)([?#]?)(.*)$`, 'is').exec(text);
  if (!parts) return { shown: text, secrets: [] };
  const [, scheme, user, host, path = '', mark, rest = ''] = parts;
  const secrets: string[] = [];
  const hide = (secret: string): string => (secrets.push(secret), REDACTED);
  const start = `${scheme}${user ? `${/(^|:)__[A-Z]+__$/.test(user) ? user : hide(user)}@` : ''}${host}`;
  const folders = path.split('/').map((folder) => (/^http/i.test(text) && TOKEN.test(folder) ? hide(folder) : folder));
  const isPlain = mark === '#' ? /^[a-z-]*$/.test(rest) : isPlainQuery(rest);
  return { shown: `${start}${folders.join('/')}${mark}${isPlain ? rest : hide(rest)}`, secrets };
}

/** With or without a scheme. A path that begins with one slash or a dot never matches. */
export const LOOKS_LIKE_URL = /^(?![./])(.*[:@?#]|[^/]*\.[a-z]{2,}\/|(\d+\.){3}\d+\/)|^\/\//is;

/** Nobody can tell which part of such a URL is secret. An @ in the path may end a password, unless a plain host name comes first. */
export const isMalformedUrl = (text: string): boolean =>
  /^https?:\/\//i.test(text)
    ? !URL.canParse(text) || /#|^\w+:\/\/(?![\w-]+\.[\w.-]+\/)[^/?]*[/?].*@/s.test(text)
    : LOOKS_LIKE_URL.test(text);

/** Any other text, such as a path, stays as it is. */
export const redactUrl = (text: string): string => splitUrl(text).shown;

/** Removes what can be recognised as a secret from a log, a script or a config file. */
export function redactText(text: string): string {
  const withoutKnownShapes = text
    .replace(PRIVATE_KEY, REDACTED)
    .replace(LOGIN, `$1${REDACTED}@`)
    .replace(URL_IN_TEXT, (urls) =>
      urls
        .split(/(?<=[,;])(?=[\w.-]*=?\w+:\/\/)/)
        .map(redactAfterName)
        .join(''),
    )
    .replace(AUTHORIZATION, `$1${REDACTED}`)
    .replace(JWT, REDACTED)
    .replace(BOOTSTRAP_TOKEN, REDACTED);
  return SETTINGS.reduce(redactSettings, withoutKnownShapes);
}

/** One item of a list of URLs, which may be `name=URL` and ends with its comma. */
const redactAfterName = (item: string): string => item.replace(/[a-z][a-z\d+]*:\/\/.*?(?=[,;]?$)/i, redactUrl);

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
