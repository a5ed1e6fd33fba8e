import { configDefaults, defineConfig } from "vitest/config";

// Generous, since these only catch a hang: no test measures time.
const limits = { testTimeout: 30_000, hookTimeout: 30_000, expect: { poll: { timeout: 15_000, interval: 20 } } };

export default defineConfig({
  test: {
    // Most tests wait on other processes, so even a small machine has room for several.
    maxWorkers: 3,
    projects: [
      {
        test: {
          name: "core",
          // Loading the source and the SDKs anew for each file would take a third of the time.
          isolate: false,
          setupFiles: "test/support/setup.ts",
          include: ["test/**/*.test.ts"],
          exclude: [
            ...configDefaults.exclude,
            "test/python/**",
            "test/browser/**",
            "test/replicas/**",
            "test/deploy/**",
            "test/differential/**",
            "test/clients/**",
            "test/frameworks/**",
            "test/registries/**",
          ],
          ...limits,
        },
      },
      { test: { name: "python", include: ["test/python/*.test.ts"], ...limits } },
      { test: { name: "frameworks", include: ["test/frameworks/*.test.ts"], ...limits, testTimeout: 60_000 } },
      { test: { name: "replicas", include: ["test/replicas/*.test.ts"], ...limits } },
      { test: { name: "differential", include: ["test/differential/*.test.ts"], ...limits } },
      { test: { name: "deploy", include: ["test/deploy/*.test.ts"], ...limits } },
      { test: { name: "installs", include: ["test/registries/*.test.ts"], ...limits, testTimeout: 300_000 } },
      { test: { name: "browser", include: ["test/browser/*.test.ts"], ...limits, testTimeout: 90_000 } },
      {
        test: {
          name: "clients",
          include: ["test/clients/*.test.ts"],
          ...limits,
          testTimeout: 300_000,
          // A client's turn keeps a core busy, but the cases that only --measure runs mostly wait.
          maxConcurrency: process.env.CLIENTS_MODE === "measure" ? 10 : 3,
        },
      },
    ],
  },
});
