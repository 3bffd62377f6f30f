import { describe } from 'vitest';
import { collectSuite } from '../suites/collect.ts';
import { deadWebhookSuite } from '../suites/dead-webhook.ts';
import { drainSuite } from '../suites/drain.ts';
import { evictionForecastSuite } from '../suites/eviction-forecast.ts';
import { plantedFaults } from '../suites/planted.ts';
import { rbacSuite } from '../suites/rbac.ts';
import { useLab } from '../support/lab.ts';

// Each of these leaves the cluster as it found it, so they share one.
const lab = useLab({ planes: 1, workers: 2 });

plantedFaults(lab);
deadWebhookSuite(lab);
drainSuite(lab);
rbacSuite(lab);
evictionForecastSuite(lab);
describe('collection', () => collectSuite(lab));
