import { describe, expect, test } from 'vitest';
import { BACKUPS_DIR } from '../../../src/model/backup.ts';
import { BACKUP, ETCD_DATA, ETCD_TOOLS, ScratchNode } from './node.ts';
import { runCleanly } from './proof.ts';
import { ON_LINUX, program } from './scratch-root.ts';

const EXTERNAL = 'etcd: {external: {endpoints: ["https://192.0.2.20:2379"]}}';
const named = (steps, name: string) => steps.find(({ id }) => id.endsWith(`/${name}`));

/** A control plane whose etcd image holds these tools. */
function withTools(version: string, tools: string[], settings = {}) {
  const node = new ScratchNode('cp');
  node.remove(ETCD_TOOLS);
  const folder = settings.config ? '/usr/local/bin' : ETCD_TOOLS;
  for (const tool of tools) node.write(`${folder}/${tool}`, program(tool, version));
  const backup = named(node.upgradeSteps(settings), 'backup');
  return { node, backUp: (options?) => node.run(backup.command, options) };
}

function restoredRevision(node: ScratchNode): number {
  node.write(ETCD_DATA, '45 900\n');
  for (const step of node.rollbackSteps().filter(({ action }) => !action.optional)) runCleanly(node, step);
  return Number(node.read(ETCD_DATA)!.split(' ')[1]);
}

describe.runIf(ON_LINUX)('a backup', () => {
  test.each(['sha256sum', 'tar', 'etcdctl'])('fails with %s, leaves no folder, and can be taken later', (failing) => {
    const { node, backUp } = withTools('3.5.24', ['etcdctl', 'etcdutl']);
    expect([backUp({ failing }).status > 0, node.list(BACKUPS_DIR)]).toEqual([true, []]);
    expect(backUp().status).toBe(0);
    expect(node.read(`${BACKUP}/SHA256SUMS`)).toContain('etcd.db');
  });

  test.each([
    ['stacked', {}],
    ['external', { config: EXTERNAL }],
  ])('of %s etcd fails where etcdctl answers a restore with its usage and status 0', (_, settings) => {
    const { node, backUp } = withTools('3.6.4', ['etcdctl'], settings);
    node.remove('state/registry');
    expect(backUp()).toMatchObject({ status: 1, stderr: expect.stringContaining('Nothing here can restore') });
    expect(node.list(BACKUPS_DIR)).toEqual([]);
  });

  test("of etcd 3.6.4 takes a later image's etcdutl, and restores without the registry", () => {
    const { node, backUp } = withTools('3.6.4', ['etcdctl']);
    node.write('state/layers/etcd:3.6.5-0/usr/local/bin/etcdutl', program('etcdutl', '3.6.5'));
    expect(backUp().status).toBe(0);
    for (const lost of ['state/registry', 'state/layers']) node.remove(lost);
    expect(restoredRevision(node)).toBe(1_000_000_500);
  });

  test.each([
    ['restores-nothing', 'gave 0 keys'],
    ['ignores-bump', 'at revision 500; expected at least 1000000500'],
  ])('fails on a tool that ends with status 0 and %s', (fault, complaint) => {
    const { node, backUp } = withTools('3.5.24', ['etcdctl', 'etcdutl']);
    node.write(`state/${fault}`, '');
    expect(backUp()).toMatchObject({ status: 1, stderr: expect.stringContaining(complaint) });
    expect(node.list(BACKUPS_DIR)).toEqual([]);
  });

  test.each([
    ['--bump-revision=0', '3.5.16', ['etcdctl']],
    ['--bump-revision uint', '3.6.5', ['etcdctl', 'etcdutl']],
  ])('moves the revision forward where the help says "%s"', (_, version, tools) => {
    const { node, backUp } = withTools(version, tools);
    expect(backUp().status).toBe(0);
    expect(restoredRevision(node)).toBe(1_000_000_500);
  });

  test('keeps the other images where containerd cannot export one', () => {
    const node = new ScratchNode('cp');
    node.write('state/images/pause:3.10', '');
    const ctr = 'ctr() { [[ $* != *export*pause* ]] && (intercept ctr "$@"); }';
    const { status, stdout, calls } = node.run(`${ctr}\n${named(node.upgradeSteps(), 'backup').command}`);
    expect([status, stdout]).toEqual([0, expect.stringContaining('registry.k8s.io/pause:3.10 is not saved')]);
    expect(calls.findLast((each) => each.includes(' export '))).toMatch(/images\.tar \S+kube-apiserver:\S+$/);
    expect(node.read(`${BACKUP}/SHA256SUMS`)).toContain('images.tar');
  });

  test('says so where etcd cannot move the revision', () => {
    const { node, backUp } = withTools('3.5.9', ['etcdctl']);
    expect(backUp()).toMatchObject({ status: 0, stdout: expect.stringContaining('too old to move its revision') });
    expect(restoredRevision(node)).toBe(500);
  });

  test("that was not unpacked leaves etcd's member folder alone, and is not marked restored", () => {
    const { node, backUp } = withTools('3.5.24', ['etcdctl', 'etcdutl']);
    backUp();
    node.write('/var/lib/etcd/restored/', '');
    const before = node.files();
    const { status, stderr } = node.run(named(node.rollbackSteps(), 'data-restored').command);
    expect([status, stderr]).toEqual([1, expect.stringContaining('Nothing is restored')]);
    expect(node.files()).toEqual(before);
  });
});
