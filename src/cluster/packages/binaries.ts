import { UsageError } from '../../base/errors.ts';
import { redactUrl, splitUrl } from '../../base/redact.ts';

export const isUrl = (source: string): boolean => /^https?:\/\//i.test(source);

/**
 * The folder or URL of one release's programs: laid out like dl.k8s.io/release, unless `source` has `{version}`.
 * A URL has REDACTED in place of its secrets, and lib/binaries-url.sh puts them back on the node.
 */
export function releaseFolder(source: string, version: string, architecture = 'amd64'): string {
  if (isUrl(source) ? /[?#]/.test(source) || !URL.canParse(source) : !source.startsWith('/')) {
    throw new UsageError(
      '--binaries must be an absolute path on the nodes, or a URL with no query. In a password, write / as %2F, # as %23 and ? as %3F.',
    );
  }
  const base = redactUrl(source).replace(/\/+$/, '');
  const template = base.includes('{version}') ? base : `${base}/v{version}/bin/linux/{arch}`;
  return template.replaceAll('{version}', version).replaceAll('{arch}', architecture);
}

/** The variable that lib/binaries-url.sh reads: one secret a line, fit for a quoted URL in curl's config. */
export function binariesSecrets(source = ''): Record<string, string> {
  const secrets = splitUrl(source).secrets.map((secret) => secret.replace(/[\s"\\]/g, encodeURIComponent));
  return secrets.length > 0 ? { BINARIES_SECRETS: secrets.join('\n') } : {};
}
