import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS } from "../../dist/config/settings.js";
import { Body } from "../../dist/protocol/body.js";
import { Backend } from "./backend.mjs";
import { CLIENTS } from "./call.mjs";
import { fleetOn } from "./run.mjs";
import { specOf } from "./scenario.mjs";
import { World } from "./world.mjs";

const BEHAVIOUR = {
  transport: "stdio",
  systemReports: "always",
  era: "legacy",
  onOtherEra: "refuse",
  onPing: "answer",
  lostSessionStatus: 404,
};

/** One server in the simulated world, a second after its start, for a test that scripts what happens to it. */
export async function scriptedServer(settings = {}, behaviour = {}) {
  const world = new World(1);
  const calls = new Map();
  const backend = new Backend(
    world,
    "one",
    { ...BEHAVIOUR, ...behaviour },
    { ...DEFAULT_SETTINGS, ...settings },
    calls,
  );
  const fleet = fleetOn(world, DEFAULT_FLEET_SETTINGS, [backend]);
  const server = fleet.add(specOf(backend));
  const pass = (ms) => world.runUntil(() => false, ms);

  /** Returns a record that gains `sentAt`, `pid`, `settledAt`, and `answer` or `failure`. */
  function call({ tool = "write", workMs = 10, style, client = CLIENTS[0], timeout, onSettled, showsNotices } = {}) {
    const tag = `call-${calls.size + 1}`;
    const record = { tag, workMs, style, runs: 0, serverRequests: [] };
    record.sent = () => Object.assign(record, { sentAt: world.now });
    record.ran = (connection) => Object.assign(record, { runs: record.runs + 1, pid: connection.pid });
    const settle = (outcome) => {
      Object.assign(record, outcome, { settledAt: world.now });
      onSettled?.();
    };
    const caller = {
      client,
      showsNotices,
      notified() {},
      asked: (request) => record.serverRequests.push(request),
      answered: (answer) => settle({ answer }),
      failed: (failure) => settle({ failure }),
    };
    calls.set(tag, record);
    const params = Body.of({ name: tool, arguments: { tag } });
    const handle = server.poolFor(client).submit({ method: "tools/call", params, caller, timeout });
    return Object.assign(record, { cancel: () => handle.cancel("No longer wanted") });
  }

  await pass(1_000);
  return { world, backend, fleet, server, pass, call, states: () => server.status.instances.map(({ state }) => state) };
}
