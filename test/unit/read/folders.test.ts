import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { pack } from 'tar-stream';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readSnapshot } from '../../../src/read/snapshot.ts';
import { list, objects, resources, save, scratch, typed } from './support.ts';

const bytesOf = (content) =>
  typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2);

function folderOf(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    save(bytesOf(content), name, folder);
  }
  return folder;
}

function tarOf(files) {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name }, bytesOf(content));
  archive.finalize();
  return buffer(archive);
}

const PACKINGS = {
  'a folder': folderOf,
  'a tar archive': async (files) => save(await tarOf(files)),
  'a gzipped tar archive': async (files) => save(gzipSync(await tarOf(files))),
};

async function read(path) {
  const notes = [];
  const snapshot = await readSnapshot([await path], {}, (line) => notes.push(line));
  return { ...snapshot, notes: notes.join('\n') };
}

const whole = bytesOf(list(...objects));
const wholeYaml = stringify(list(...objects));
const DESCRIBED = 'Name:               cp\nRoles:              control-plane\nLabels:             a=b\n';

describe.each(Object.entries(PACKINGS))('in %s', (_, packed) => {
  test.each([
    ['upgrade.yaml', 'to: 1.33.4\nmaxParallel: 2\n', 'no Kubernetes objects'],
    ['package.json', { name: 'app', items: [1] }, 'no Kubernetes objects'],
    ['services.yaml', 'web: {port: 80}\n', 'no Kubernetes objects'],
    ['kustomization.yaml', 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n', 'no Kubernetes'],
    ['build.json', { gitVersion: '2.43.0' }, 'no Kubernetes objects'],
    ['references.json', [{ name: 'web', apiVersion: 'v1', kind: 'Pod' }], 'no Kubernetes objects'],
    ['tsconfig.json', '{\n// strict\n"a": 1,}', 'malformed, with no sign'],
    ['playbook.yml', '- name: {{ a }} b\n  c: [\n', 'malformed, with no sign'],
    ['values.yaml', '# nothing yet\n', 'empty'],
    ['big.gz', gzipSync(`words\n${'x'.repeat(5_000_000)}`), 'neither JSON nor YAML'],
    ['nodes.txt', DESCRIBED, 'the output of `kubectl describe`'],
    ['README.md', `# Notes\n- one\n\n${wholeYaml}`, 'a log, a script or notes'],
    ['._cluster.json', '\0\x05\x16', 'hidden'],
    ['old.tgz', tarOf({ 'nodes.json': typed('Node', 'v1', { metadata: { name: 'x' } }) }).then(gzipSync), 'an archive'],
  ])('%s is passed over, and named', async (name, content, why) => {
    const snapshot = await read(packed({ [name]: await content, 'z.json.gz': gzipSync(whole) }));
    expect(snapshot.resources).toEqual(resources);
    expect(snapshot.notes).toContain(`(${why}`);
    expect(snapshot.notes.endsWith(`: ${name}`)).toBe(true);
  });

  test.each([
    ['more.json', whole.slice(0, -30), /truncated/],
    ['more', whole.slice(0, 40), /truncated/],
    ['more.yaml', wholeYaml.split('kind: Pod')[0], /truncated/],
    ['more.yaml', 'apiVersion: v1\nkind: Node\nmetadata:\n', /truncated before the metadata of a Node/],
    ['more.json.gz', gzipSync(whole).subarray(0, 200), /gzip data is truncated/],
    ['more.json', `Last login: Monday\n${whole}`, /neither JSON nor YAML/],
    ['more.json', { ...objects[0], spec: { taints: 3 } }, /malformed at spec.taints/],
    ['more.json', list(...resources.nodes), /what kind they are/],
    ['more.json', '{"kind":"UpgradeSnapshot","formatVersion":1,"res', /truncated/],
    ['shop/pods.json', '', /it is empty/],
    ['shop/core_v1_pods.json', '[{"api', /truncated/],
    ['nodes.yaml', DESCRIBED, /kubectl describe/],
    ['cluster-resources/pods/shop.json', '{"meta', /truncated/],
  ])('a damaged %s is refused: case %#', async (name, content, cause) => {
    const error = await read(packed({ 'cluster.json': whole, [name]: content })).catch((caught) => caught);
    expect(error).toMatchObject({ exitCode: 2, message: expect.stringMatching(cause) });
    expect(error.message).toContain(`/${name}: `);
  });

  test('a support bundle is read, with what its collector missed', async () => {
    const at = 'support-bundle-2026/cluster-resources';
    const crd = { metadata: { name: 'ippools.crd.projectcalico.org', uid: '1' } };
    const snapshot = await read(
      packed({
        'support-bundle-2026/cluster-info/cluster_version.json': { info: { gitVersion: 'v1.32.3' }, string: 'v1.32.3' },
        [`${at}/nodes.json`]: { kind: 'NodeList', apiVersion: 'v1', items: resources.nodes },
        [`${at}/nodes-errors.json`]: 'null',
        [`${at}/pods/kube-system.json`]: [resources.pods[0]],
        [`${at}/pods/shop.json`]: [resources.pods[1]],
        [`${at}/pods-errors.json`]: { bank: 'pods is forbidden' },
        [`${at}/pod-disruption-budgets/shop.json`]: [],
        [`${at}/events/shop.json`]: [{ metadata: { name: 'a', resourceVersion: '1' } }],
        [`${at}/custom-resource-definitions.json`]: { metadata: {}, items: [crd] },
        [`${at}/custom-resources/ippools.crd.projectcalico.org.yaml`]:
          '- apiVersion: crd.projectcalico.org/v1\n  kind: IPPool\n  metadata:\n    name: pool\n  spec:\n    cidr: ***HIDDEN***/16\n',
      }),
    );
    expect(snapshot.serverVersion).toBe('v1.32.3');
    expect([snapshot.resources.nodes, snapshot.resources.pods]).toEqual([resources.nodes, resources.pods]);
    expect(snapshot.resources).toMatchObject({
      budgets: [],
      crds: [crd],
      ipPools: [{ spec: { cidr: 'REDACTED/16' } }],
    });
    expect(snapshot.gaps.filter(({ input }) => ['nodes', 'pods'].includes(input))).toEqual([
      { input: 'pods', reason: expect.stringContaining('pods-errors.json') },
    ]);
    expect(snapshot.notes).toContain(`(no check reads it): …/events/shop.json`);
  });

  test("sonobuoy's results are read", async () => {
    const snapshot = await read(
      packed({
        'serverversion.json': { major: '1', gitVersion: 'v1.32.3' },
        'meta/query-time.json': [{ queryobj: 'Nodes', time: '1ms' }],
        'podlogs/shop/web/logs/web.txt': '{"apiVersion":"v1","kind":"Node","metadata":{"name":"log"}}',
        'resources/cluster/Nodes.json': resources.nodes,
        'resources/ns/kube-system/core_v1_pods.json': [objects[2]],
        'resources/ns/shop/core_v1_pods.json': [objects[3]],
        'resources/ns/shop/policy_v1_poddisruptionbudgets.json': [objects[4]],
      }),
    );
    expect([snapshot.serverVersion, snapshot.resources]).toEqual(['v1.32.3', resources]);
  });

  test('nothing but unrelated files is refused, and they are named', async () => {
    await expect(read(packed({ 'nodes.txt': DESCRIBED }))).rejects.toThrow(
      /no file in it.*kubectl describe.*nodes.txt/s,
    );
  });
});

test('an archive that is cut anywhere is refused, between two files too', async () => {
  const archive = await tarOf({ 'a.json': whole, 'notes.txt': 'x'.repeat(2000), 'b.json': whole });
  const last = archive.length - 1024;
  const blocks = Array.from({ length: last / 512 }, (_, index): [number] => [(index + 1) * 512]);
  const property = fc.asyncProperty(fc.integer({ min: 1, max: last }), async (length) => {
    await expect(read(save(archive.subarray(0, length)))).rejects.toMatchObject({ exitCode: 2 });
  });
  await fc.assert(property, { seed: 1, numRuns: blocks.length + 20, examples: blocks });
  await expect(read(save(gzipSync(archive).subarray(0, -5)))).rejects.toThrow('gzip data is truncated');
});

test('a folder that leads back to itself ends at the depth limit, and says so', async () => {
  const folder = folderOf({ 'cluster.json': whole });
  symlinkSync('.', join(folder, 'again'));
  const snapshot = await read(folder);
  expect(snapshot.resources).toEqual(resources);
  expect(snapshot.notes).toContain('over 8 levels deep');
});

test.each([
  ['a node', DESCRIBED],
  [
    'a pod, after its command',
    '$ kubectl describe pod web\r\nName:         web\r\nNamespace:    shop\r\nNode: a: b\r\n',
  ],
  ['a budget, with tabs', 'Name:\tweb\nNamespace:\tshop\nMin available:\t1\n'],
])('the description of %s gets the command to use instead', async (_, text) => {
  await expect(read(save(text))).rejects.toThrow(
    /output of `kubectl describe`.*`kubectl get nodes,pods,pdb -A -o json`/,
  );
});

test('a zip file is to be unpacked', async () => {
  await expect(read(save('PK\x03\x04\x14\0'))).rejects.toThrow('not tar or gzip. Unpack it first');
});
