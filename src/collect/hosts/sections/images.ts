import type { ImageLookup } from '../../../model/host-facts.ts';
import { socketPath } from '../../../cluster/kubeadm/kubelet.ts';
import { script } from '../../../base/script.ts';
import { valuesOf, type Section } from '../section.ts';

/** The exit codes with which curl says that nothing answered. */
const NO_ANSWER: Record<string, string> = {
  '6': 'its name does not resolve',
  '7': 'the connection failed',
  '28': 'it did not answer in time',
};

/** The registry that holds an image, and the address of its manifest there, by Docker's naming rules. */
export function locate(reference: string): { registry: string; url: string } {
  const [, name = '', tag = 'latest', digest] = /^(.*?)(?::([^:/@]+))?(?:@(.+))?$/s.exec(reference) ?? [];
  const [first = '', ...rest] = name.split('/');
  const hasRegistry = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const registry = hasRegistry ? first : 'docker.io';
  const path = hasRegistry ? rest.join('/') : name;
  const onHub = registry === 'docker.io';
  const repository = onHub && !path.includes('/') ? `library/${path}` : path;
  return {
    registry,
    url: `https://${onHub ? 'registry-1.docker.io' : registry}/v2/${repository}/manifests/${digest ?? tag}`,
  };
}

export function judgeLookup([curlCode = '', status = '', configured]: string[], registry: string): ImageLookup {
  if (curlCode === 'present') return { state: 'present' };
  if (curlCode === '0' && status === '200') return { state: 'found' };
  if (curlCode === '127') return { state: 'unknown', detail: 'the host has no curl' };
  if (configured) return { state: 'unknown', detail: `the runtime has a mirror or credentials for ${registry}` };
  if (curlCode === '0' && status === '404') return { state: 'missing', detail: `${registry} answers 404` };
  if (NO_ANSWER[curlCode]) return { state: 'unreachable', detail: `${registry}: ${NO_ANSWER[curlCode]}` };
  return {
    state: 'unknown',
    detail: curlCode === '0' ? `${registry} answers ${status}` : `curl failed with code ${curlCode}`,
  };
}

/** Looks images up on the node and in their registries. It pulls nothing. */
export function images(references: readonly string[], criSocket?: string): Section {
  const places = references.map(locate);
  return {
    name: 'the images',
    script: script('collect/images', {
      SOCKET: socketPath(criSocket),
      IMAGES: references,
      REGISTRIES: places.map(({ registry }) => registry),
      URLS: places.map(({ url }) => url),
    }),
    parse(output) {
      const answers = new Map(valuesOf(output, 'image').map((line) => [line.split(' ')[0], line.split(' ').slice(1)]));
      const judged = references.map((each) => [each, judgeLookup(answers.get(each) ?? [], locate(each).registry)]);
      return { images: Object.fromEntries(judged) };
    },
  };
}
