const RELEASES = 'https://raw.githubusercontent.com/projectcalico/calico';

export const isUrl = (source: string): boolean => /^https?:\/\//.test(source);

/** A mirror has the layout of Calico's own repository. Without one, that repository is meant. */
export const releaseUrl = (mirror: string | undefined, version: string, file: string): string =>
  (mirror ?? RELEASES).replace(/\/*(?=\?|$)/, () => `/v${version}/manifests/${file}`);
