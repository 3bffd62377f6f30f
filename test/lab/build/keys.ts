import { mkdir } from 'node:fs/promises';
import { cached } from '../layout.ts';
import { $ } from '../shell.ts';
import type { Stage } from './stage.ts';

/** The sites that the gateway imitates. */
export const SITES = ['pkgs.k8s.io', 'registry.k8s.io', 'dl.k8s.io'];
export const SIGNER = 'lab';
export const GNUPG_HOME = cached('keys', 'gnupg');
export const gpg = ['gpg', '--quiet', '--batch', '--homedir', GNUPG_HOME];

export const keys: Stage = {
  name: 'keys',
  recipe: [SITES, SIGNER],
  async make(folder) {
    await mkdir(GNUPG_HOME, { recursive: true, mode: 0o700 });
    const here = $({ cwd: folder });
    const names = `subjectAltName=${SITES.map((site) => `DNS:${site}`).join(',')}`;
    await here`ssh-keygen -q -t ed25519 -N '' -f ssh`;
    await here`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -keyout tls.key -out tls.crt -subj /CN=lab -addext ${names}`;
    await here`${gpg} --passphrase '' --quick-gen-key ${SIGNER} rsa2048 sign never`;
    await here`${gpg} --export >signer.gpg && ${gpg} --export --armor >signer.asc`;
  },
};
