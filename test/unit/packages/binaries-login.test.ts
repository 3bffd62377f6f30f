import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { script } from '../../../src/base/script.ts';
import { binariesSecrets, releaseFolder } from '../../../src/cluster/packages/binaries.ts';
import { runLocal } from '../../../src/system/local.ts';
import { scratch } from '../host/support.ts';

const PROGRAM = '#!/bin/sh\necho v1.33.4\n';
const [PASSWORD, TOKEN] = ['a%2F$&\'"b', 'B0aTq7Zk2Lm9Xc4Vd8'];

test('the scripts put the secrets of --binaries back, and fail clearly without them', async () => {
  const server = createServer(({ url, headers }, response) => {
    if (headers.authorization !== `Basic ${btoa(`ann:${decodeURIComponent(PASSWORD)}`)}`) response.statusCode = 401;
    else if (!url.startsWith(`/${TOKEN}/v1.33.4/`)) response.statusCode = 404;
    response.end(url.endsWith('.sha256') ? createHash('sha256').update(PROGRAM).digest('hex') : PROGRAM);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const source = `http://ann:${PASSWORD}@127.0.0.1:${server.address().port}/${TOKEN}`;
  const [FROM, absent] = ['1.33.4', '1.33.5'].map((version) => releaseFolder(source, version));
  const env = { ...binariesSecrets(source), no_proxy: '127.0.0.1' };
  const values = { STAGE: scratch().path('staged/1.33.4'), PROGRAMS: ['kubeadm=/absent'], VERSION: '1.33.4', FROM };
  const download = script('packages/binary-download', values);

  expect(FROM).toMatch(/^http:\/\/REDACTED@127.0.0.1:\d+\/REDACTED\/v1.33.4\//);
  const offers = script('collect/binary-offers', { FILES: [`${FROM}/kubeadm`, `${absent}/kubeadm`] });
  expect((await runLocal(offers, { env })).stdout).toBe('status 200\nstatus 404\n');
  expect(await runLocal(download)).toMatchObject({ code: 1, stderr: expect.stringContaining('Give --binaries again') });
  expect(await runLocal(download, { env })).toMatchObject({ code: 0, stdout: 'kubeadm: OK\n' });
});
