import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test, vi } from "vitest";

/** The runs are CPU-bound, so a busy machine can stretch them past the default limit for a test. */
const TIMEOUT_MS = 120_000;
vi.setConfig({ testTimeout: TIMEOUT_MS });

function run(script, ...args) {
  const path = fileURLToPath(new URL(script, import.meta.url));
  return spawnSync(process.execPath, [path, ...args], { encoding: "utf8", timeout: TIMEOUT_MS });
}

test("every invariant holds for 300 seeds", () => {
  const { status, stdout } = run("main.mjs", "--count", "300");
  expect(stdout).toMatch(/^300 seeds, .*\nEvery invariant held/);
  expect(status).toBe(0);
});

test.each(["callers", "headers", "replicas"])("every invariant of %s holds for 100 seeds", (feature) => {
  const { status, stdout } = run("main.mjs", "--only", feature, "--count", "100");
  expect(stdout).toMatch(/^100 seeds, .*\nEvery invariant held/);
  expect(status).toBe(0);
});

test("a seed gives the same trace every time", () => {
  const trace = () => run("main.mjs", "--seed", "7").stdout.replace(/ in [\d.]+ s/, "");
  const first = trace();
  expect(first).toContain("the fleet is closed");
  expect(trace()).toBe(first);
});

test("a count that is no number is refused", () => {
  const { status, stderr } = run("main.mjs", "--count", "many");
  expect(stderr).toContain('--count must be a whole number from 1 to 999999999, not "many"');
  expect(status).toBe(2);
});

test("it goes red without any one of the rules that mutants.mjs lists", () => {
  const { status, stdout, stderr } = run("mutants.mjs");
  expect(stderr).toBe("");
  expect(stdout.match(/(?<=breaks )[\w-]+/g)).toEqual([
    "stale-event",
    "backoff-rate",
    "at-most-once",
    "true-delivery",
    "true-health",
    "harmless-check",
    "wanted-call-lives",
    "wanted-call-lives",
    "no-wait-for-abandoned",
    "write-finishes",
    "old-serves-on",
    "filter-holds",
    "own-fault",
    "true-state",
    "ready-somewhere",
    "bad-entry-held",
  ]);
  expect(status).toBe(0);
});
