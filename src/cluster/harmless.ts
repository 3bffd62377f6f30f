/**
 * What a snapshot keeps of flags, variables and config: the values that we know to be harmless, and a digest of each
 * other one. A digest's key is random and never stored, so nobody can try guesses against it.
 */
import { createHmac, randomBytes } from 'node:crypto';
import ipaddr from 'ipaddr.js';
import { stringify } from 'yaml';
import { isHarmless, isSecretName, REDACTED, redactText } from '../base/redact.ts';
import KNOWN from './harmless.json' with { type: 'json' };
import { parseMapping } from './kubeadm/config.ts';

const KEY = randomBytes(32);
const mac = (text: string, length: number): string =>
  createHmac('sha256', KEY).update(text).digest('hex').slice(0, length);
/** Tells the digests of one process from those of another, with which they cannot be compared. */
const KEY_ID = mac('', 4);
const HIDDEN = new RegExp(`${REDACTED}(?:-([\\da-f]{4})[\\da-f]{8})?`, 'g');

function digest(value: string): string {
  if (withoutDigests(value) === REDACTED) return value;
  // An earlier release has hidden a part, so a digest would differ from that of the real value.
  return value.includes(REDACTED) ? REDACTED : `${REDACTED}-${KEY_ID}${mac(value, 8)}`;
}

export const withoutDigests = (text: string): string => text.replace(HIDDEN, REDACTED);

/** A snapshot of an earlier release has the value itself, where we have a digest. */
export const isProvenSame = (left: string, right: string): boolean =>
  left === right || digest(left) === right || digest(right) === left;

/** Hidden values count as equal, unless their digests have one key and so can show a difference. */
export function isSameValue(left: string | undefined, right: string | undefined): boolean {
  if (left === undefined || right === undefined) return left === right;
  if (isProvenSame(left, right)) return true;
  const keys = new Set([...`${left} ${right}`.matchAll(HIDDEN)].map(([, key]) => key));
  return keys.size > 1 && withoutDigests(left) === withoutDigests(right);
}

/** `--cgroup-driver`, `cgroupDriver` and `CGROUP_DRIVER` are one name. */
const normal = (name: string): string => name.replace(/[-_]/g, '').toLowerCase();
const NAMES = new Set(KNOWN.names.map(normal));
/** A small number, a duration or a quantity. */
const AMOUNT = /^(-?\d{1,3}(\.\d+)?%?|(\d{1,6}(\.\d+)?(ns|us|ms|s|m|h))+|\d{1,9}(\.\d+)?[kKMGTP]i?)$/;
const NAMES_A_NUMBER =
  /(port|mtu|size|bytes|seconds|count|limit|threshold|qps|burst|inflight|timeout|interval|syncs|max(age|backup|pods))$/;
const NAMES_A_PATH = /(file|path|dir|directory|root|conf(ig)?|cgroup)$/;

function isPlainItem(item: string): boolean {
  const address = item.replace(/\/\d{1,3}$|^\[|\]:\d{1,5}$|(?<=\.\d+):\d{1,5}$/g, '');
  const isAddress = ipaddr.IPv4.isValidFourPartDecimal(address) || ipaddr.IPv6.isValid(address);
  return isAddress || AMOUNT.test(item) || KNOWN.words.includes(item.toLowerCase());
}

/** The value of a flag, a variable or a key, or else its digest. */
export function keepValue(name: string, value: string): string {
  // An issuer's URL is public, though its path can look like a token.
  if (withoutDigests(value) !== value || (/issuer(url)?$/.test(normal(name)) && /^https:[^@?]*$/.test(value)))
    return value;
  if (NAMES.has(normal(name))) return redactText(value).replace(REDACTED, () => digest(value));
  if (isHarmless(value) || (NAMES_A_PATH.test(normal(name)) && /^[\w./-]*[./][\w./-]*$/.test(value))) return value;
  if (NAMES_A_NUMBER.test(normal(name)) && /^[\d.]+$/.test(value)) return value;
  return !isSecretName(name) && value.split(/[\s,]+/).every(isPlainItem) ? value : digest(value);
}

export const keepProbePath = (path: string): string => (path.includes('?') ? digest(path) : path);

/** A command line. A word that follows no flag is taken for a path. */
export function keepArgs(args: readonly string[]): string[] {
  const isFlag = (word = ''): boolean => /^--?[a-zA-Z][\w.-]*$/.test(word);
  return args.map((word, index) => {
    const [, flag, value] = /^(--?[\w.-]+)=(.*)$/s.exec(word) ?? [];
    if (flag !== undefined && value !== undefined) return `${flag}=${keepValue(flag, value)}`;
    if (isFlag(word)) return word;
    return keepValue(isFlag(args[index - 1]) ? (args[index - 1] ?? '') : 'path', word);
  });
}

/** Parsed YAML or JSON. */
export function keepTree(value: unknown, name = '', parent = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => keepTree(item, name, parent));
  if (typeof value === 'object' && value !== null) {
    // In extraArgs and env, a value's name is beside it.
    const label = (key: string): string => (key === 'value' && 'name' in value ? String(value.name) : key);
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, keepTree(inner, label(key), name)]));
  }
  if (typeof value !== 'string' && typeof value !== 'number') return value;
  // Outside extraArgs, a number is in a field that takes only numbers.
  if (typeof value === 'number' && !isSecretName(name) && !/^extra(Args|Envs)$/.test(parent)) return value;
  const kept = keepValue(NAMES.has(normal(`${parent}.${name}`)) ? `${parent}.${name}` : name, String(value));
  return kept === String(value) ? value : kept;
}

/** A file of YAML or JSON, which still parses as it did. Comments are dropped. */
function keepDocument(name: string, text: string): string {
  const tree = parseMapping(text);
  if (!tree) return text.replace(/.+/g, (line) => keepValue(name, line));
  const kept = keepTree(tree, name);
  if (JSON.stringify(kept) === JSON.stringify(tree) && !/(^|\s)#/.test(text)) return text;
  if (!/^\s*[{[]/.test(text)) return stringify(kept, { lineWidth: 0, indentSeq: false });
  // Calico's JSON has a placeholder without quotes.
  return JSON.stringify(kept, undefined, 2).replace(/"(__\w+__)"/g, (quoted, bare: string) =>
    text.includes(quoted) ? quoted : bare,
  );
}

/** Other plugins take secrets as plain words, as in `aws_access_key ID SECRET`, so only their options' names stay. */
function keepCorefile(text: string): string {
  let [depth, plugin, isFirst] = [0, '', true];
  return text.replace(/"(?:[^"\\]|\\.)*"|#.*|\n|\S+/g, (word) => {
    if (word.startsWith('#')) return '';
    const isName = isFirst;
    isFirst = ['{', '}', '\n'].includes(word);
    depth += Number(word === '{') - Number(word === '}');
    if (isName && !isFirst && depth <= 1) plugin = word;
    if (isFirst || isName || (depth === 0 && /[.:]/.test(plugin))) return word;
    return KNOWN.corednsPlugins.includes(plugin) ? redactText(word) : digest(word);
  });
}

/** One entry of a ConfigMap's data. */
export function keepEntry(key: string, text: string): string {
  if (key.startsWith('Corefile') || key.endsWith('.server')) return keepCorefile(text);
  return /\n.|^\s*\{|: /.test(text) && !isSecretName(key) ? keepDocument(key, text) : keepValue(key, text);
}
