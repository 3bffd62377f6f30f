import type { Repository } from '../../model/package-facts.ts';
import { redactText } from '../../base/redact.ts';

const MINOR = String.raw`(1\.[2-9]\d)(?!\.?\d)`;
/** pkgs.k8s.io's own layout, as it and its mirrors spell it. */
const OFFICIAL_LAYOUT = new RegExp(String.raw`(core(?::|%3a)?/(?:stable|prerelease)(?::|%3a)?/v)${MINOR}`, 'i');
/** A site's own: `kubernetes/v1.32`, `/v1.32`, `/k8s-1.32`, or an apt suite such as ` k8s-1.32`. */
const OWN_LAYOUT = new RegExp(String.raw`((?:kubernetes|k8s)?/v?|[/ ][\w:-]*[a-z_-])${MINOR}`, 'i');

const RETIRED =
  /\/\/((apt|yum)\.kubernetes\.io|packages\.cloud\.google\.com\/(apt\/? kubernetes-|yum\/repos\/kubernetes-))/;
/** The folders of public repositories and mirrors. Any other could be an access token. */
const HARMLESS_FOLDER =
  /^(|\.|(core|stable|prerelease|isv)(:|%3a)?|(kubernetes|k8s)[\w.:-]{0,16}|v?1\.\d+|deb|rpm|apt|yum|repos|dists|repodata|(In)?Release|repomd\.xml)$/i;

/** Text whose URLs have lost their logins, their queries and the parts of their paths that could be tokens. */
export function withoutCredentials(text: string): string {
  const url = /([a-z][a-z0-9+]*:\/\/)(?:[^\s/]*@)?([^\s/?'"]*)([^\s?'"]*)(?:\?[^\s'"]*)?/gi;
  const shortened = text.replace(url, (_, scheme: string, host: string, path: string) => {
    const folders = path.split('/').map((folder) => (HARMLESS_FOLDER.test(folder) ? folder : '...'));
    return `${scheme}${host}${folders.join('/')}`;
  });
  return redactText(shortened);
}

/** Whether an address or a name refers to Kubernetes itself. CRI-O's repositories also lived on pkgs.k8s.io. */
export function looksLikeKubernetes(text: string): boolean {
  return OFFICIAL_LAYOUT.test(text) || (/kubernetes|k8s/i.test(text) && !/cri-?o|addons|helm/i.test(text));
}

/** `address` is a URL, followed for apt by a space and the suite. */
export function describeAddress(address: string): Omit<Repository, 'file'> {
  const [, stem, minor] = OFFICIAL_LAYOUT.exec(address) ?? OWN_LAYOUT.exec(address) ?? [];
  const folder = /^file:(?:\/\/)?(\/\S*)/.exec(address)?.[1];
  return {
    url: withoutCredentials(address.replace(/ \.?\/$/, '')),
    ...(stem && minor && { perMinor: { stem, minor } }),
    ...(RETIRED.test(address) && { retired: true }),
    ...(folder && { folder }),
  };
}
