import { createHash, scryptSync } from 'node:crypto';

/** SHA-256 of a value's JSON, in hex. */
export const digestOf = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex');

/** For a value that may hold a password. Each guess at it costs as much as a guess against a stored password. */
export const slowDigestOf = (value: unknown, salt: string): string =>
  scryptSync(JSON.stringify(value), salt, 32, { N: 2 ** 15, r: 8, p: 3, maxmem: 2 ** 26 }).toString('hex');
