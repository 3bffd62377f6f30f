export { workaroundsFor } from './release-faults.ts';
