import type { Algorithms } from 'ssh2';
import { keyType } from './known-hosts.ts';
import { option, type Target } from './target.ts';
import type { Known } from './trust.ts';

const HOST_KEYS = 'ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256';

/** Given as patterns, names that ssh2 lacks are passed over and not refused. */
function only(names: string[] | undefined): object | undefined {
  return names && { remove: [/./], append: names.map((name) => new RegExp(`^${name.replace(/\W/g, '\\$&')}$`)) };
}

function preferring(names: string[] | undefined, preferred: (name: string) => boolean): string[] | undefined {
  return names && [...names.filter(preferred), ...names.filter((name) => !preferred(name))];
}

/** The algorithms that the SSH config allows, as far as ssh2 has them. */
export function algorithmsFor(target: Target, known: Known): Algorithms {
  const listed = (keyword: string): string[] | undefined => {
    const list = option(target, keyword);
    // Only ssh can work out a change to its own defaults.
    return list && !/^[-+^]/.test(list) ? list.split(',') : undefined;
  };
  const isKnown = (name: string): boolean =>
    known.keys.some(({ key }) => keyType(key) === name.replace(/^rsa-sha2-.*/, 'ssh-rsa'));
  return {
    kex: only(listed('kexalgorithms')),
    // Node has AES-GCM in native code, which matters for an etcd snapshot.
    cipher: only(preferring(listed('ciphers'), (name) => name.includes('gcm'))),
    hmac: only(listed('macs')),
    // A host has several keys. Ask for one that we can check.
    serverHostKey: only(preferring(listed('hostkeyalgorithms') ?? HOST_KEYS.split(','), isKnown)),
  } as Algorithms;
}
