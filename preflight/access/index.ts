import type { Check } from '../check.ts';
import { permissions } from './permissions.ts';
import { removedApis } from './removed-apis.ts';

export const accessChecks: Check[] = [permissions, removedApis];
