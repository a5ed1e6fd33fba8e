import { setTimeout as delay } from "node:timers/promises";
import { atMost, below } from "../report.mjs";
import { startHttpServers } from "../servers.mjs";
import { NODE_ARGS, resultOf } from "../subjects.mjs";
import { connections, HttpClient } from "../support/client.mjs";
import { interleave, throughput } from "../support/measure.mjs";
import { stop } from "../support/processes.mjs";
import { allReady, spawnUpkeep, statuses } from "../support/upkeep.mjs";
import { cpuMicros, residentMb } from "../support/usage.mjs";

const TOOLS = 50;
/** The idle time is two of the default `probeInterval`. */
const FULL = { servers: 1000, sessions: 5000, idleMs: 30_000 };
const QUICK = { servers: 200, sessions: 1000, idleMs: 1000 };
const OPENING_AT_ONCE = 32;

/** Each session holds its GET stream open, as the SDK's clients do. */
async function openSessions(pool, streams, { headers }, count) {
  const clients = [];
  const keepOpening = async () => {
    while (clients.length < count) {
      const client = new HttpClient(pool, { path: "/mcp", era: "legacy", headers });
      clients.push(client);
      await client.open();
      const { statusCode, body } = await streams.request({ method: "GET", path: "/mcp", headers: client.headers });
      if (statusCode !== 200) throw new Error(`A session's stream got HTTP ${statusCode}`);
      body.on("error", () => {}).resume();
    }
  };
  await Promise.all(Array.from({ length: OPENING_AT_ONCE }, keepOpening));
  return clients;
}

async function startFleet(name, entries, sessions) {
  const mcpServers = Object.fromEntries(entries.map((entry, index) => [`s${index}`, entry]));
  const upkeep = await spawnUpkeep({ mcpServers }, { nodeArgs: NODE_ARGS });
  await allReady(upkeep, 120_000);
  const readyMs = performance.now() - upkeep.spawnedAt;
  const [pool, streams] = [connections(upkeep.port), connections(upkeep.port, 0)];
  const clients = await openSessions(pool, streams, upkeep, sessions);
  const { tools } = resultOf(await clients[0].request("tools/list", {}));
  if (tools.length < TOOLS) throw new Error(`Only ${tools.length} tools were listed`);

  let turn = 0;
  // Calls go round all the sessions and all the servers.
  const echo = async (text) => {
    const params = { name: `s${++turn % entries.length}__echo`, arguments: { text } };
    return resultOf(await clients[turn % sessions].request("tools/call", params));
  };
  const close = () => Promise.all([pool.destroy(), streams.destroy(), stop(upkeep.child, 30_000)]);
  return { name, upkeep, pid: upkeep.child.pid, readyMs, echo, close };
}

async function idle({ pid, readyMs }, ms) {
  // V8 collects the garbage of start-up once the process has gone quiet.
  await delay(ms);
  const before = cpuMicros(pid);
  await delay(ms);
  return { readyMs, idleCpu: (100 * (cpuMicros(pid) - before)) / (1000 * ms), idleMb: residentMb(pid) };
}

export async function* scale({ rounds, windowMs, warmUpMs, quick }) {
  const { servers, sessions, idleMs } = quick ? QUICK : FULL;
  const http = await startHttpServers(servers, TOOLS);
  const fleets = [
    await startFleet(`${servers} servers, ${sessions} sessions`, http.entries, sessions),
    await startFleet("1 server, 1 session", http.entries.slice(0, 1), 1),
  ];
  const atRest = await Promise.all(fleets.map((fleet) => idle(fleet, idleMs)));
  for (const { echo, pid } of fleets) await throughput(echo, pid, 2 * warmUpMs);
  const busy = await interleave(fleets, rounds, async ({ echo, pid }) => ({
    ...(await throughput(echo, pid, windowMs)),
    busyMb: residentMb(pid),
  }));
  const troubled = (await statuses(fleets[0].upkeep)).filter(({ cause }) => cause);
  await Promise.all(fleets.map(({ close }) => close()));
  await stop(http.child);

  const rows = Object.fromEntries(fleets.map(({ name }, index) => [name, { ...atRest[index], ...busy[name] }]));
  const [many, one] = Object.values(rows);
  yield {
    title: `Scale: legacy HTTP servers with ${TOOLS} tools each, every session's stream open, ${idleMs / 1000} s idle`,
    columns: {
      readyMs: "all ready, ms",
      idleMb: "idle MB",
      busyMb: "busy MB",
      idleCpu: "idle CPU %",
      rate: "calls/s",
      cpu: "CPU µs a call",
    },
    rows,
    targets: [
      below("MB, idle", many.idleMb, 400),
      below("MB, busy", many.busyMb, 400),
      below("% of a core, idle", many.idleCpu, 2),
      atMost("CPU a call ÷ one server's", many.cpu / one.cpu, 1.2),
    ],
    notes: troubled.length > 0 ? [`${troubled.length} servers had a fault, such as: ${troubled[0].cause.message}`] : [],
  };
}
