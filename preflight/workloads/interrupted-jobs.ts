import { count } from '../../src/base/words.ts';
import type { Check } from '../check.ts';
import { aboutRisks, objectsOf, risksOf } from './fates.ts';

export const interruptedJobs: Check = {
  id: 'interrupted-jobs',
  title: 'Running Jobs that a drain would end',
  looksAt: "The running pods of Jobs on each node to be drained, with each Job's backoff limit and pod failure policy.",
  why: 'An evicted pod loses the work that it has done, and counts as a failure of its Job unless a pod failure policy says otherwise. With no retries left the Job ends Failed. It is a warning because the Job may be done before its node is reached.',
  fix: 'Add --wait-for-jobs, and each drain first lets the Jobs on its node finish. A Job that this check ignores is not waited for.',
  needs: ['nodes', 'pods'],
  run: (context) =>
    aboutRisks(context, risksOf(context, 'job-fails', 'job-restarts'), (risks) => {
      const failing = objectsOf(risks.filter(({ risk }) => risk === 'job-fails')).length;
      return {
        message: `${count(objectsOf(risks).length, 'running Job')} would be evicted${failing > 0 ? `, and ${failing} would fail` : ''}`,
        impact: 'The work that an evicted pod has done is lost.',
        fix:
          context.settings.waitForJobsSeconds === undefined
            ? 'To have each drain wait for the Jobs on its node, add --wait-for-jobs.'
            : 'Nothing: --wait-for-jobs skips the Jobs that you ignore.',
      };
    }),
};
