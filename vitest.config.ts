import { defineConfig } from 'vitest/config';

const MINUTE = 60_000;
// There is one lab, so its files run one after another.
const lab = {
  fileParallelism: false,
  testTimeout: 40 * MINUTE,
  hookTimeout: 15 * MINUTE,
  globalSetup: 'test/cluster/support/setup.ts',
};

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['test/{unit,cli}/**/*.test.ts'], testTimeout: MINUTE, hookTimeout: MINUTE } },
      { test: { name: 'lab', include: ['test/cluster/*.test.ts'], ...lab } },
      { test: { name: 'lab-long', include: ['test/cluster/long/*.test.ts'], ...lab } },
    ],
  },
});
