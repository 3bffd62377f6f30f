export * from './objects.ts';
export * from './run-check.ts';
export * from './snapshot.ts';
