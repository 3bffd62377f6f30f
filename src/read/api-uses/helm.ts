import { gunzipSync } from 'node:zlib';
import { textAt } from '../trim/raw.ts';

export interface HelmRelease {
  /** `HelmRelease/namespace/name`. */
  ref: string;
  revision: number;
  /** Undefined when the release could not be decoded. */
  types?: { apiVersion: string; kind: string }[];
}

const LARGEST_RELEASE_BYTES = 64 * 2 ** 20;

/** The API versions that a deployed Helm 3 release names, from its Secret. Nothing else of the Secret is kept. */
export function helmReleaseOf(secret: unknown): HelmRelease | undefined {
  const label = (name: string): string | undefined => textAt(secret, 'metadata', 'labels', name);
  if (label('owner') !== 'helm' || label('status') !== 'deployed') return undefined;
  return {
    ref: `HelmRelease/${textAt(secret, 'metadata', 'namespace')}/${label('name')}`,
    revision: Number(label('version')),
    types: manifestOf(textAt(secret, 'data', 'release') ?? '')
      ?.split(/^---.*$/m)
      .map((document) => ({ apiVersion: topValue(document, 'apiVersion'), kind: topValue(document, 'kind') })),
  };
}

function manifestOf(data: string): string | undefined {
  try {
    // Base64 once for the Secret and once for Helm.
    const zipped = Buffer.from(Buffer.from(data, 'base64').toString(), 'base64');
    const release: unknown = JSON.parse(gunzipSync(zipped, { maxOutputLength: LARGEST_RELEASE_BYTES }).toString());
    return textAt(release, 'manifest') ?? '';
  } catch {
    return undefined;
  }
}

function topValue(document: string, key: string): string {
  return new RegExp(String.raw`^["']?${key}["']?: +["']?([\w./-]+)`, 'm').exec(document)?.[1] ?? '';
}
