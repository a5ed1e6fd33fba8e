// Shows that the simulation can fail: each rule is taken out of a scratch copy of dist/, and an invariant must break.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const SEEDS = 2_000;

/** `seed` is one that is known to show the break. If a change makes it miss, the seeds after it are tried. */
const MUTANTS = [
  {
    rule: "the epoch check",
    file: "dist/lifecycle/machine.js",
    from: "event.epoch !== state.epoch",
    to: "false",
    breaks: "stale-event",
    seed: 19,
  },
  {
    rule: "the stable-uptime rule",
    file: "dist/lifecycle/backoff.js",
    from: "aliveUntil - stage.readyAt >= rules.stableAfter",
    to: "true",
    breaks: "backoff-rate",
    seed: 1,
  },
  {
    rule: "the replay guard",
    file: "dist/lifecycle/replay.js",
    from: 'loss.delivery === "rejected" || repeatable',
    to: "true",
    breaks: "at-most-once",
    seed: 2,
  },
  {
    rule: "the proof that a refused call did not run",
    file: "dist/lifecycle/request-failure.js",
    from: "isSdkRefusal(facts) ?",
    to: "true ?",
    breaks: "true-delivery",
    seed: 389,
  },
  {
    rule: "the run of failures that makes a server failing",
    file: "dist/lifecycle/health.js",
    from: "unanswered + error >= FAILURE_LIMIT",
    to: "true",
    breaks: "true-health",
    seed: 1,
  },
  {
    rule: "the wait of a health check for a busy server",
    file: "dist/lifecycle/health.js",
    from: "!facts.busy || facts.lastHeardAt >= dueAt",
    to: "true",
    breaks: "harmless-check",
    seed: 243,
  },
  {
    rule: "the patience for a wanted call",
    file: "dist/lifecycle/silence.js",
    from: "facts.debugged || facts.hasWantedCalls",
    to: "facts.debugged",
    breaks: "wanted-call-lives",
    seed: 59,
  },
  {
    rule: "the isolation of replays",
    file: "dist/lifecycle/replay.js",
    from: ": now >= aloneUntil;",
    to: ": true;",
    breaks: "wanted-call-lives",
    seed: 1521,
  },
  {
    rule: "the takeover",
    file: "dist/lifecycle/silence.js",
    from: '? "abandoned" : undefined',
    to: "? undefined : undefined",
    breaks: "no-wait-for-abandoned",
    seed: 234,
  },
  {
    rule: "the time that an abandoned write gets",
    file: "dist/lifecycle/silence.js",
    from: "now < abandoned.writesUntil",
    to: "false",
    breaks: "write-finishes",
    seed: 64,
  },
  {
    rule: "the overlap of a restart",
    file: "dist/lifecycle/machine.js",
    from: 'rules.overlap && state.stage.name === "ready"',
    to: "false",
    breaks: "old-serves-on",
    seed: 35,
  },
  {
    rule: "the filter that an outdated process keeps",
    file: "dist/supervisor/pool/rollout.js",
    from: "this.#holdsOldFilter = this.hasOutdated",
    to: "this.#holdsOldFilter = false",
    breaks: "filter-holds",
    seed: 75,
  },
  {
    rule: "the difference between a caller's fault and the server's",
    file: "dist/lifecycle/health.js",
    from: "ABOUT_THE_KEY.has(cause.status)",
    to: "false",
    breaks: "own-fault",
    only: "callers",
    seed: 13,
  },
  {
    rule: "the isolation of a call that lacks headers",
    file: "dist/lifecycle/request-failure.js",
    from: "if (lacksHeaders)",
    to: "if (false)",
    breaks: "true-state",
    only: "headers",
    seed: 1,
  },
  {
    rule: "the wait for a replica where the server is down",
    file: "dist/replicas/turns.js",
    from: "blockingReplica(reports, server.servedCallers)",
    to: "undefined",
    breaks: "ready-somewhere",
    only: "replicas",
    seed: 2,
  },
  {
    rule: "the wait for the fix that another replica has",
    file: "dist/replicas/turns.js",
    from: "replicaWithFix(failed, own)",
    to: "undefined",
    breaks: "bad-entry-held",
    only: "replicas",
    seed: 2,
  },
];

/** Returns the simulation's report of the broken invariant. */
function tryWithout({ rule, file, from, to, breaks, only, seed }, scratch) {
  const original = readFileSync(join(scratch, file), "utf8");
  if (original.split(from).length !== 2)
    throw new Error(`Can't take out ${rule}: ${file} must hold \`${from}\` exactly once. Update mutants.mjs.`);
  writeFileSync(join(scratch, file), original.replace(from, to));
  const args = [
    join(scratch, "test/simulation/main.mjs"),
    "--from",
    String(seed),
    "--count",
    String(SEEDS),
    "--until",
    breaks,
    ...(only ? ["--only", only] : []),
  ];
  const { stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", timeout: 120_000 });
  writeFileSync(join(scratch, file), original);
  const report = stdout.split("\n").find((line) => line.includes(` breaks ${breaks}: `));
  if (!report) throw new Error(`Without ${rule}, the simulation should break ${breaks}, but said:\n${stdout}${stderr}`);
  return report;
}

const scratch = mkdtempSync(join(tmpdir(), "upkeep-mutants-"));
try {
  for (const path of ["package.json", "dist", "test/simulation"])
    cpSync(join(ROOT, path), join(scratch, path), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(scratch, "node_modules"), "junction");
  for (const mutant of MUTANTS) console.log(`Without ${mutant.rule}: ${tryWithout(mutant, scratch)}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
