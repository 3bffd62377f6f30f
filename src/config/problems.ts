import type { z } from 'zod';
import { didYouMean } from '../base/suggest.ts';
import { listOf } from '../base/words.ts';
import { SSH_PASSWORD_VARIABLE, SUDO_PASSWORD_VARIABLE } from '../system/environment.ts';
import { FORMAT_VERSION, jsonSchema } from './schema.ts';

type Schema = z.core.JSONSchema.JSONSchema;
export type Path = readonly PropertyKey[];

export interface Problem {
  path: Path;
  text: string;
}

const KINDS: Record<string, string> = {
  string: 'text; put it in quotes if it looks like something else',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
  array: 'a list',
  object: 'a set of "key: value" lines',
  record: 'a set of "key: value" lines',
};

const dotted = (path: Path): string =>
  path.map((part, index) => (typeof part === 'number' ? `[${part}]` : `${index ? '.' : ''}${String(part)}`)).join('');

function schemaAt(root: Schema, path: Path): Schema {
  const present = (schema: unknown): Schema => (schema as Schema).anyOf?.[0] ?? (schema as Schema);
  return path.reduce<Schema>(
    (schema, part) => present(schema.items ?? schema.properties?.[String(part)] ?? schema.additionalProperties),
    root,
  );
}

function unknownKey(parent: Path, key: string): Problem {
  const root = jsonSchema();
  const keysAt = (path: Path): string[] => Object.keys(schemaAt(root, path).properties ?? {});
  const own = keysAt(parent);
  // The flag --ssh-user is the key ssh.user.
  const nested = parent.length ? [] : own.flatMap((section) => keysAt([section]).map((name) => `${section}.${name}`));
  const advice = /pass(word|phrase)/i.test(key)
    ? ` Passwords do not belong in this file: use ${SSH_PASSWORD_VARIABLE} or ${SUDO_PASSWORD_VARIABLE}.`
    : didYouMean(key, [...own, ...nested]) || ` The keys here are ${listOf(own, Infinity)}.`;
  const place = parent.length ? ` in ${dotted(parent)}` : '';
  return { path: [...parent, key], text: `there is no key ${JSON.stringify(key)}${place}.${advice}` };
}

function complaint(issue: z.core.$ZodIssue): string {
  if (issue.path[0] === 'version')
    return `is the version of this file's format, and must be ${FORMAT_VERSION}. The Kubernetes version goes in "to".`;
  if (issue.code === 'invalid_value') {
    const allowed = issue.values.map(String);
    return `must be one of ${allowed.join(', ')}.${didYouMean(String(issue.input), allowed)}`;
  }
  return issue.code === 'custom' ? `is wrong: ${issue.message}` : `${issue.message}.`;
}

/** The message for an issue for which the schema has none. */
export function defaultWording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'too_big') return `must be at most ${issue.maximum}`;
  if (issue.code === 'too_small') return issue.origin === 'number' ? `must be at least ${issue.minimum}` : 'is empty';
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.input === null) return 'has no value. Give it one, or remove the line';
  return issue.input === undefined ? 'is missing' : `must be ${KINDS[issue.expected] ?? issue.expected}`;
}

export function problemsOf(issues: readonly z.core.$ZodIssue[]): Problem[] {
  return issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.slice(0, 10).map((key) => unknownKey(issue.path, key))
      : [{ path: issue.path, text: `${dotted(issue.path)} ${complaint(issue)}` }],
  );
}
