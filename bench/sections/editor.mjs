// A person's own set-up: an editor whose windows each run three reference servers by `npx`.
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { atMost } from "../report.mjs";
import { fixture, PIPED } from "../servers.mjs";
import { resultOf } from "../subjects.mjs";
import { openStdio } from "../support/matched-clients.mjs";
import { interleave, textOf, timed } from "../support/measure.mjs";
import { eventually, scratchFolder, signal, startNode, startProgram, stop } from "../support/processes.mjs";
import { startRegistry } from "../support/registry.mjs";
import { UPKEEP_BIN } from "../support/upkeep.mjs";
import { commandLineOf, processesWith, proportionalMb } from "../support/usage.mjs";

const SERVERS = {
  memory: { call: { name: "read_graph", arguments: {} } },
  filesystem: { args: ["."], call: { name: "list_allowed_directories", arguments: {} } },
  everything: { call: { name: "echo", arguments: { message: "hello" } } },
};

const entryOf = (name) => ({
  command: "npx",
  args: ["-y", `@modelcontextprotocol/server-${name}`, ...(SERVERS[name].args ?? [])],
});

/** A user with a home of their own, whose editor's config is changed by the upkeep command `change`, if any. */
async function newUser(name, npmrc, change) {
  const HOME = scratchFolder();
  const [file, cwd] = [join(HOME, ".cursor", "mcp.json"), join(HOME, "project")];
  for (const folder of [".cursor", "project"]) mkdirSync(join(HOME, folder));
  writeFileSync(join(HOME, ".npmrc"), npmrc);
  const mcpServers = Object.fromEntries(Object.keys(SERVERS).map((server) => [server, entryOf(server)]));
  writeFileSync(file, JSON.stringify({ mcpServers }));
  const user = { name, options: { ...PIPED, env: { HOME }, cwd } };
  if (change) await upkeep(user, ...change, file, "--yes");
  return { ...user, isSupervised: Boolean(change), entries: JSON.parse(readFileSync(file, "utf8")).mcpServers };
}

/** The editor runs the programs that `npx` has installed, with nothing in between. */
function withProgramsAlone(user, cache) {
  const bins = readdirSync(join(cache, "_npx")).map((tree) => join(cache, "_npx", tree, "node_modules", ".bin"));
  const entries = Object.entries(SERVERS).map(([name, { args = [] }]) => {
    const command = bins.map((folder) => join(folder, `mcp-server-${name}`)).find(existsSync);
    return [name, { command, args }];
  });
  return { ...user, name: "the programs alone", entries: Object.fromEntries(entries) };
}

/** The floor for a supervisor in Node, which must see the old process end and pass the messages on. */
function withBareSupervisor(alone) {
  const entries = Object.entries(alone.entries).map(([name, { command, args }]) => [
    name,
    { command: process.execPath, args: [fixture("bare-supervisor.mjs"), command, ...args] },
  ]);
  return { ...alone, name: "a bare supervisor", isSupervised: true, entries: Object.fromEntries(entries) };
}

async function upkeep({ options }, ...args) {
  const child = startNode([UPKEEP_BIN, ...args], options);
  child.stdout.resume();
  const [code] = await once(child, "exit");
  if (code !== 0) throw new Error(`upkeep ${args[0]} failed: ${child.stderrTail}`);
}

async function openServer({ entries, options }, name) {
  const { command, args, env } = entries[name];
  const child = startProgram(command, args, { ...options, env: { ...options.env, ...env } });
  const client = await openStdio(child);
  const call = async () => resultOf(await client.request("tools/call", SERVERS[name].call));
  resultOf(await client.request("tools/list", {}));
  textOf(await call());
  return { child, call };
}

const openWindow = (user) => Promise.all(Object.keys(SERVERS).map((name) => openServer(user, name)));
const processesOf = ({ options }, open) =>
  processesWith(
    `HOME=${options.env.HOME}`,
    open.map(({ child }) => child.pid),
  );

async function closeAll(user, open) {
  await Promise.all(open.map(({ child }) => stop(child)));
  await upkeep(user, "daemon", "stop");
}

/** Where nothing restarts the server, the editor launches it again. */
async function killToAnswer(user, open) {
  const isServer = (pid) => /^(\S*\/)?node \S*server-memory/.test(commandLineOf(pid));
  const victims = processesOf(user, open).filter(isServer);
  if (victims.length !== 1) throw new Error(`${victims.length} memory servers run for "${user.name}"`);
  return timed(async () => {
    signal(victims[0], "SIGKILL");
    if (!user.isSupervised) open.push(await openServer(user, "memory"));
    else if (!(await eventually(async () => !(await open[0].call()).isError, 30_000, 1)))
      throw new Error("The killed server did not come back");
  });
}

async function measure(user, settleMs) {
  const open = [];
  const memory = () =>
    delay(settleMs).then(() => processesOf(user, open).reduce((sum, pid) => sum + proportionalMb(pid), 0));
  try {
    const startMs = await timed(async () => open.push(...(await openWindow(user))));
    const oneMb = await memory();
    const first = open.splice(0);
    const restartMs = await killToAnswer(user, first);
    await closeAll(user, first);
    for (let window = 0; window < 3; window++) open.push(...(await openWindow(user)));
    return { startMs, oneMb, restartMs, threeMb: await memory() };
  } finally {
    await closeAll(user, open);
  }
}

export async function* editor({ rounds, warmUpMs }) {
  const title = "An editor's windows on one project, each with three reference servers by npx";
  if (process.platform !== "linux") {
    yield { title, columns: {}, rows: {}, targets: [], notes: ["Not run: only Linux reports PSS."] };
    return;
  }
  const registry = await startRegistry();
  const cache = scratchFolder();
  const npmrc = `registry=${registry.url}\ncache=${cache}\naudit=false\nupdate-notifier=false\n`;
  const users = [];
  for (const [name, change] of [
    ["without upkeep"],
    ["adopt", ["adopt"]],
    ["import --install", ["import", "--install"]],
  ]) {
    const user = await newUser(name, npmrc, change);
    // The first start installs the packages.
    await closeAll(user, await openWindow(user));
    users.push(user);
  }
  const programsAlone = withProgramsAlone(users[0], cache);
  users.push(withBareSupervisor(programsAlone), programsAlone);
  const rows = await interleave(users, rounds, (user) => measure(user, warmUpMs));
  registry.close();
  const [direct, adopted, imported, bare, alone] = Object.values(rows);
  const shareOf = (row, figure) => (row[figure] / direct[figure]).toFixed(3);
  const sharesOf = (row) => `${shareOf(row, "oneMb")} of the memory, and ${shareOf(row, "restartMs")} of a relaunch`;
  yield {
    title,
    columns: { startMs: "start, ms", oneMb: "1 window, MB", threeMb: "3 windows, MB", restartMs: "KILL to answer, ms" },
    rows,
    targets: [
      atMost("adopt: one window's memory ÷ without", adopted.oneMb / direct.oneMb, 0.7),
      atMost("adopt: KILL to answer ÷ a relaunch", adopted.restartMs / direct.restartMs, 0.35),
      atMost("import: three windows' memory ÷ without", imported.threeMb / direct.threeMb, 0.45),
    ],
    notes: [`A bare supervisor takes ${sharesOf(bare)}.`, `The programs alone take ${sharesOf(alone)}.`],
  };
}
