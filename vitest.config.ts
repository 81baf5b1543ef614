import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** The tests that `npm test` leaves out, by the mode that runs them. */
const APART: Record<string, string> = {
  slow: "test/**/*.slow.test.ts",
  cluster: "test/**/*.cluster.test.ts",
  kafka: "test/**/*.kafka.test.ts",
  superset: "test/**/*.superset.test.ts",
};

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode in APART
      ? { include: [APART[mode]!], testTimeout: 300_000, passWithNoTests: true }
      : { include: ["test/**/*.test.ts"], exclude: Object.values(APART), testTimeout: 60_000 }),
    // The default leaves a core idle, which is half of a small machine. A cluster is several processes already.
    maxWorkers: mode === "cluster" ? 1 : availableParallelism(),
    globalSetup: "test/support/scratch.ts",
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000 } },
    // The AWS SDK must never look for credentials on another host.
    env: { AWS_EC2_METADATA_DISABLED: "true", AWS_ACCESS_KEY_ID: "thawtest", AWS_SECRET_ACCESS_KEY: "thawtest123" },
  },
}));
