import { expect, it } from 'vitest';
import { runShellStep } from '../../../src/actions/shell.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';

/** What a run does when the trial of the check `images` fails on `worker`. */
function failTrial(ignored: string, blockedNodes: string[]) {
  const consent = blockedNodes.map((node) => ({ kind: 'images', object: `Node/${node}` }));
  const context = {
    node: 'worker',
    step: { id: 'images', title: 'Pull the images', command: 'false' },
    settings: { ...DEFAULT_SETTINGS, ignore: { [ignored]: '' }, consent },
    host: () => ({ run: async () => ({ code: 1, stdout: '', stderr: 'not found' }) }),
    emit: () => undefined,
  };
  return runShellStep({ type: 'shell', check: 'images', timeoutSeconds: 1 }, context);
}

it.each([
  ['images', []],
  ['images', ['worker']],
  ['images:worker', ['cp']],
])('--ignore %s covers the trial, where the plan had blockers on %j', async (ignored, nodes) => {
  expect(await failTrial(ignored, nodes)).toBe('done');
});

it('stops at a trial on another node than the ones that were reviewed', async () => {
  await expect(failTrial('images', ['cp'])).rejects.toThrow('continue with --ignore images:worker.');
});
