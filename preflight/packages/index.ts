import type { Check } from '../check.ts';
import { packages } from './packages.ts';

export const packageChecks: Check[] = [packages];
