// npm run bench [-- SECTION... --rounds N --no-peers --json --quick]
// BENCH_NODE_ARGS go to upkeep's process, as in "--cpu-prof --cpu-prof-dir=.cache/profiles".
// A missed target is reported, and only a benchmark that could not run exits with an error.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { parseArgs } from "node:util";
import { confinement, installPeers, isConfined, PEERS, VERSIONS } from "./peers.mjs";
import { format } from "./report.mjs";
import { calls } from "./sections/calls.mjs";
import { editor } from "./sections/editor.mjs";
import { large } from "./sections/large.mjs";
import { library } from "./sections/library.mjs";
import { recovery } from "./sections/recovery.mjs";
import { scale } from "./sections/scale.mjs";
import { stalls } from "./sections/stalls.mjs";
import { start } from "./sections/start.mjs";
import { team } from "./sections/team.mjs";
import { wrap } from "./sections/wrap.mjs";
import { RELAY, UPKEEP } from "./subjects.mjs";

const SECTIONS = { calls, team, large, start, wrap, library, editor, recovery, scale, stalls };
const WITH_PEERS = ["calls", "large", "start"];
const FULL = { rounds: 3, windowMs: 1000, warmUpMs: 2000 };
const QUICK = { rounds: 1, windowMs: 200, warmUpMs: 200 };

function readOptions() {
  const flag = { type: "boolean", default: false };
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { rounds: { type: "string" }, "no-peers": flag, json: flag, quick: flag },
  });
  const known = Object.keys(SECTIONS);
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown) throw new Error(`There is no section "${unknown}". Choose from: ${known.join(", ")}.`);
  const pace = values.quick ? QUICK : FULL;
  const rounds = Number(values.rounds ?? pace.rounds);
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds must be a whole number, such as 5.");
  const sections = positionals.length > 0 ? positionals : known;
  const wantsPeers = !values["no-peers"] && sections.some((name) => WITH_PEERS.includes(name));
  return { ...pace, rounds, sections, wantsPeers, json: values.json, quick: values.quick };
}

async function rerunUnder([command, ...args]) {
  const env = { ...process.env, BENCH_CONFINED: "1" };
  const child = spawn(command, [...args, process.execPath, ...process.argv.slice(1)], { stdio: "inherit", env });
  process.on("exit", () => child.kill());
  const [code] = await once(child, "exit");
  return code ?? 1;
}

function describePeers({ wantsPeers }, peers) {
  if (peers.length > 0) return peers.map(({ name }) => `${name} ${VERSIONS[name]}`).join(", ");
  return wantsPeers ? "left out, since `unshare -n` and `ip` can't confine them to loopback here" : "not run";
}

async function run(options, peers) {
  const { rounds, quick, json } = options;
  const setting = {
    hardware: `${cpus()[0]?.model}, ${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GB`,
    system: `${type()} ${release()}, Node ${process.version}`,
    peers: describePeers(options, peers),
    method: `medians, interleaved; rounds: ${rounds}${quick ? "; --quick, so the figures mean little" : ""}`,
  };
  if (!json) for (const [name, text] of Object.entries(setting)) console.log(`${name}: ${text}`);
  const reports = [];
  for (const section of options.sections) {
    const limitMs = 120_000 * (1 + rounds);
    const timer = setTimeout(fail, limitMs, new Error(`The section "${section}" took over ${limitMs / 1000} s.`));
    for await (const report of SECTIONS[section]({ ...options, subjects: [UPKEEP, RELAY, ...peers] })) {
      reports.push({ section, ...report });
      if (!json) console.log(format(report));
    }
    clearTimeout(timer);
  }
  const targets = reports.flatMap((report) => report.targets);
  const summary = `\n${targets.filter(({ met }) => met).length} of ${targets.length} targets met.`;
  console.log(json ? JSON.stringify({ ...setting, reports }, null, 2) : summary);
}

function fail(error) {
  console.error(error.message);
  process.exit(1);
}

try {
  const options = readOptions();
  const confined = isConfined();
  const confine = options.wantsPeers && !process.env.BENCH_CONFINED && confinement();
  if (confine) {
    installPeers();
    process.exitCode = await rerunUnder(confine);
  } else await run(options, options.wantsPeers && confined ? PEERS : []);
} catch (error) {
  fail(error);
}
