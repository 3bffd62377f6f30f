import { describe, expect, test } from 'vitest';
import { hostChecks } from '../../../preflight/hosts/index.ts';
import { projectSnapshot } from '../../../src/cluster/kubeadm/project.ts';
import { snapshot } from '../../support/index.ts';
import { cluster, judge } from './recorded.ts';

// The lab was recorded without --with, so it lacks what the opt-in checks read.
describe.each(hostChecks.filter(({ askedFor }) => !askedFor))('$id', (check) => {
  test('passes the recorded lab, on whole evidence', () => {
    expect(judge(check, cluster())).toMatchObject({ said: [], missing: [] });
    expect(judge(check, cluster()).skipped).toBeUndefined();
  });

  test('blocks neither a later hop, nor a bare minor, nor a cluster that has arrived', () => {
    const at133 = projectSnapshot(cluster(), '1.33.4');
    const outcomes = [
      judge(check, cluster(), { to: '1.33' }),
      judge(check, at133, { to: '1.34.3' }),
      judge(check, projectSnapshot(at133, '1.34.3'), { to: '1.34.3', toDrain: [] }),
    ];
    expect(outcomes.flatMap(({ said }) => said).filter((each) => each.startsWith('blocker'))).toEqual([]);
  });
});

test.each(hostChecks.filter(({ needs, uses = [] }) => [...needs, ...uses].includes('hosts') || needs.length === 0))(
  '$id does not pass on hosts that were not read',
  (check) => {
    const { skipped, missing } = judge(check, snapshot({ hosts: {} }));
    expect(skipped ?? missing[0]).toEqual(expect.any(String));
  },
);
