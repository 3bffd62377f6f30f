import type { ApiUse } from '../../model/snapshot.ts';

const REQUESTED = /^apiserver_requested_deprecated_apis\{(.*)\} 1$/gm;

/** The versions due for removal that some client has asked this API server for since it started. */
export function usesInMetrics(metrics: string): ApiUse[] {
  return [...metrics.matchAll(REQUESTED)].flatMap(([, labels = '']): ApiUse[] => {
    const label = (name: string): string | undefined => new RegExp(`(?:^|,)${name}="([^"]+)"`).exec(labels)?.[1];
    const removedIn = label('removed_release');
    const apiVersion = [label('group'), label('version')].filter(Boolean).join('/');
    return removedIn ? [{ apiVersion, resource: label('resource'), source: 'metrics', removedIn }] : [];
  });
}
