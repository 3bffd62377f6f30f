import { expect, test } from 'vitest';
import { recordIn } from '../../../src/base/format.ts';
import { parseBackup } from '../../../src/cluster/backups.ts';
import { newestFirst } from '../../../src/state/backups.ts';
import { claimOn } from '../../../src/state/lease.ts';
import { RUN_FORMAT } from '../../../src/state/record.ts';

// What format 1 stored. These texts must open, unchanged, in every later release.
const RECORD =
  '{"formatVersion":1,"from":"1.32.3","startedAt":"2026-12-25T10:00:00.000Z","moved":true,"to":"1.33.4","state":"stopped","message":"The dns gate failed.","failedAtFirst":["dns"]}';
const MANIFEST =
  '{"formatVersion":1,"from":"1.32.3","to":"1.33.4","etcd":"stacked","nodes":[{"name":"cp","address":"192.0.2.10","controlPlane":true}]}';
const CLAIM = '{"formatVersion":1,"token":"t","machine":"laptop","pid":42,"began":"7"}';

const parseRecord = (text: string) => recordIn(RUN_FORMAT, { data: { 'run.json': text } });

const listing = (manifest: string) =>
  '/b/1.32.3\t1700000000\t8\tSHA256SUMS kubelet.tar versions\tkubeadm v1.31.4 kubelet v1.31.2\t\n' +
  `/b/1.33.4\t1800000000\t4096\tSHA256SUMS etcd.db stopped\tkubeadm v1.32.3 kubelet v1.32.3\t${manifest}\n`;

const parseBackups = (text: string, node: string) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => parseBackup(line, node))
    .toSorted(newestFirst);

test('a run record of format 1 opens whole', () => {
  expect(parseRecord(RECORD)).toEqual(JSON.parse(RECORD));
});

test('a lock of format 1 opens whole', () => {
  expect(claimOn({ metadata: { name: 'x', annotations: { 'kubeadm-upgrade/holder': CLAIM } } })).toEqual(
    JSON.parse(CLAIM),
  );
});

test('backups of format 1 open whole, newest first', () => {
  expect(parseBackups(listing(MANIFEST), 'cp')).toEqual([
    {
      path: '/b/1.33.4',
      takenAt: '2027-01-15T08:00:00.000Z',
      kilobytes: 4096,
      kubeadm: '1.32.3',
      kubelet: '1.32.3',
      hasSnapshot: true,
      hasPrograms: false,
      hasImages: false,
      images: {},
      marks: ['stopped'],
      manifest: JSON.parse(MANIFEST),
    },
    {
      path: '/b/1.32.3',
      takenAt: '2023-11-14T22:13:20.000Z',
      kilobytes: 8,
      kubeadm: '1.31.4',
      kubelet: '1.31.2',
      hasSnapshot: false,
      hasPrograms: false,
      hasImages: false,
      images: {},
      marks: [],
    },
  ]);
});

test('a newer format is refused, and never guessed at', () => {
  const newer = (text: string) => text.replace('"formatVersion":1', '"formatVersion":99');
  expect(() => parseRecord(newer(RECORD))).toThrow('newer kubeadm-upgrade');
  expect(() => parseBackups(listing(newer(MANIFEST)), 'cp')).toThrow('cp:/b/1.33.4/backup.json');
});
