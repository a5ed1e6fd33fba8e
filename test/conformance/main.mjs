import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { TOKEN, withEndpoint } from "./endpoint.mjs";
import { stopAll } from "./processes.mjs";
import { pathOf, revisions, runs, upkeepMain, worksWithoutUpkeep } from "./runs.mjs";
import { openSuite, readChecks, readResult } from "./suite.mjs";
import { unbridgeable } from "./unbridgeable.mjs";
import { findProblems } from "./verdict.mjs";

const usage = `Usage: npm run conformance -- [RUN...] [--scenario NAME] [--direct]
  RUN         ${runs.map(({ name }) => name).join("\n              ")}
  --scenario  run only this scenario
  --direct    leave upkeep out, to check the fixture and the driver themselves`;

async function runServerSet(suite, run) {
  const { era, fixture, folder, scenarios } = run;
  const revision = revisions[era];
  // One process for a whole set: the suite is slow to load.
  const selection =
    scenarios.length === 1
      ? ["--scenario", scenarios[0], "--spec-version", revision, "--force"]
      : ["--requirements", revision];
  // On stdio, a legacy server's question reaches a client only if all open calls are that client's. The suite leaves
  // calls open, and without a token each of its requests would be a client of its own.
  const needsToken = era === "modern" && fixture.era === "legacy" && fixture.transport === "stdio";
  const env = needsToken
    ? { UPKEEP_TOKEN: TOKEN, NODE_OPTIONS: `--import=${new URL("with-token.mjs", import.meta.url)}` }
    : {};
  await withEndpoint(run, (url) =>
    suite.run(["server", "--url", url, ...selection, "--timeout", "15000", "-o", folder], env),
  );
  return scenarios.map((scenario) => {
    const excuse = fixture.era === era ? undefined : unbridgeable[era][scenario];
    return { scenario, excuse, problems: findProblems(readChecks(folder, scenario), excuse?.checks) };
  });
}

async function runClientSet(suite, { era, direct, folder, scenarios }) {
  const command = `"${process.execPath}" "${pathOf("driver.mjs")}" ${direct ? "direct" : "wrap"}`;
  const outcomes = [];
  for (const scenario of scenarios) {
    const selection = ["--scenario", scenario, "--spec-version", revisions[era], "--force"];
    const env = { UPKEEP_HOME: join(folder, `home-${scenario}`) };
    const { exitCode, output } = await suite.run(["client", "--command", command, ...selection, "-o", folder], env);
    const problems = findProblems(readChecks(folder, scenario));
    if (exitCode !== 0 && problems.length === 0) problems.push(`The suite ended with ${exitCode}:\n${output}`);
    outcomes.push({ scenario, problems });
  }
  return outcomes;
}

/** In one process of the suite, which is slow to load. The driver passes over the scenarios that are not asked for. */
async function runOAuthSet(suite, { era, folder, scenarios }) {
  const command = `"${process.execPath}" "${pathOf("oauth-driver.mjs")}"`;
  const selection = ["--requirements", revisions[era], "--timeout", "240000"];
  const env = { OAUTH_RUN: JSON.stringify({ folder, scenarios }) };
  await suite.run(["client", "--command", command, ...selection, "-o", folder], env);
  return scenarios.map((scenario) => {
    const problems = findProblems(readChecks(folder, scenario));
    if (!readResult(folder, scenario, "stdout.txt")?.includes("done")) {
      problems.push(readResult(folder, scenario, "stderr.txt") || "The driver did not finish.");
    }
    return { scenario, problems };
  });
}

const runners = { server: runServerSet, client: runClientSet, oauth: runOAuthSet };

async function perform(suite, run) {
  await mkdir(run.folder);
  try {
    return await runners[run.role](suite, run);
  } catch (error) {
    console.log(`${run.name} could not run. ${error.message}`);
    return run.scenarios.map((scenario) => ({ scenario, problems: ["Not run."] }));
  }
}

function summarize(outcomes) {
  const failed = outcomes.filter(({ problems }) => problems.length > 0).length;
  const excused = outcomes.filter(({ problems, excuse }) => excuse && problems.length === 0).length;
  return { failed, excused, line: `${outcomes.length - failed - excused} passed, ${failed} failed` };
}

function report(name, outcomes) {
  console.log(`${name}: ${summarize(outcomes).line}`);
  for (const { scenario, problems, excuse } of outcomes) {
    if (problems.length > 0) console.log(`  FAIL ${scenario}\n${problems.join("\n").replace(/^/gm, "    ")}`);
    else if (excuse) console.log(`  can't be bridged: ${scenario}. ${excuse.reason}`);
  }
}

function select(suite, names, { scenario, direct }) {
  const unknown = names.find((name) => !runs.some((run) => run.name === name));
  if (unknown) throw new Error(`No run is named ${unknown}.\n${usage}`);
  const selected = runs
    .filter((run) => (names.length === 0 || names.includes(run.name)) && (!direct || worksWithoutUpkeep(run)))
    .map((run) => {
      const required = suite.required(revisions[run.era], run.role);
      return { ...run, direct, scenarios: required.filter((name) => !scenario || name === scenario) };
    })
    .filter(({ scenarios }) => scenarios.length > 0);
  if (selected.length === 0) throw new Error(`No required scenario matches these arguments.\n${usage}`);
  return selected;
}

async function main() {
  const options = { scenario: { type: "string" }, direct: { type: "boolean" }, help: { type: "boolean" } };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (values.help) return console.log(usage);
  if (!values.direct && !existsSync(upkeepMain)) throw new Error("upkeep isn't built. Run `npm run build` first.");
  const suite = await openSuite();
  const selected = select(suite, positionals, values);
  const scratch = await mkdtemp(join(tmpdir(), "upkeep-conformance-"));
  const outcomes = [];
  // One at a time: some checks allow only half a second.
  for (const run of selected) {
    const ofRun = await perform(suite, { ...run, folder: join(scratch, run.name) });
    report(run.name, ofRun);
    outcomes.push(...ofRun);
  }
  const { failed, excused, line } = summarize(outcomes);
  if (failed > 0) console.log(`\nEvery check and log is kept in ${scratch}`);
  else await rm(scratch, { recursive: true });
  if (excused > 0) console.log(`\n${excused} can't be bridged, and count as neither passed nor failed.`);
  console.log(line);
  process.exitCode = failed > 0 ? 1 : 0;
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => stopAll().then(() => process.exit(1)));

try {
  await main();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
