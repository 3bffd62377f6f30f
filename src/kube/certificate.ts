import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Login } from './kubeconfig.ts';

/** Undefined without a readable client certificate; the first request reports one that is broken. */
export async function certificateExpiry({ user }: Login): Promise<Date | undefined> {
  const { 'client-certificate': file, 'client-certificate-data': data } = user;
  try {
    const pem = file ? await readFile(file) : data && Buffer.from(data, 'base64');
    return pem ? new Date(new X509Certificate(pem).validTo) : undefined;
  } catch {
    return undefined;
  }
}
