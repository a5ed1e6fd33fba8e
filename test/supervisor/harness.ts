// The real fleet, on real processes and sockets, with a clock that moves only when a test moves it.
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { Body } from "../../src/protocol/body.ts";
import { decode, EMPTY_OBJECT } from "../../src/protocol/json.ts";
import { Fleet } from "../../src/supervisor/fleet.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { configFile } from "../support/upkeep.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;

export const CLIENT = {
  id: "client",
  profile: { protocolVersion: "2025-11-25", info: undefined, capabilities: EMPTY_OBJECT },
  notified() {},
  asked() {},
};

export const eventually = (read) => expect.poll(read, { interval: 2 });

export async function startFleet(mcpServers, top = {}, profile?) {
  const { servers, settings } = await loadConfig(configFile({ mcpServers, ...top }), {});
  const clock = new VirtualClock();
  const log = [];
  const writer = (level) => (message, fields) => log.push({ level, message, ...fields });
  const logger = Object.fromEntries(["debug", "info", "warn", "error"].map((level) => [level, writer(level)]));
  const fleet = new Fleet(settings, { clock, logger, random: () => 0.5 });
  const logged = (level) => log.filter((line) => line.level === level);
  onTestFinished(async () => {
    await runUntil(clock, fleet.close());
    expect(clock.pendingTimers, "timers left after the close").toBe(0);
    expect(logged("error"), "only upkeep's own faults are errors").toEqual([]);
  });
  const handles = Object.fromEntries(
    servers.map((spec) => [spec.name, handleOf(fleet.add(spec, { dedicated: Boolean(profile) }))]),
  );
  if (profile)
    for (const server of fleet.servers) server.assignClient({ ...CLIENT, profile: { ...CLIENT.profile, ...profile } });
  return { fleet, clock, log, logged, servers: handles };
}

/** Lets time pass, with turns for I/O in between, until `work` is done. */
export async function runUntil(clock, work) {
  const done = work.then(() => true);
  while (!(await Promise.race([done, delay(5, false)]))) await clock.advance(SECOND);
  return work;
}

function handleOf(server) {
  const reaches = async (expected) => {
    await eventually(() => server.status).toMatchObject(typeof expected === "string" ? { state: expected } : expected);
    return server.status;
  };
  /** Resolves to `{ text }`, `{ error }`, or `{ failure }` with the `status` at the moment its caller was told. */
  const call = (name, args = {}, { progressToken, ...options } = {}) => {
    const notifications = [];
    let settle = (_outcome) => {};
    const outcome = new Promise((resolve) => {
      settle = resolve;
    });
    const caller = {
      client: CLIENT,
      takesInputRequired: false,
      logLevel: undefined,
      notified: (notification) => notifications.push(notification),
      asked() {},
      answered: ({ result, error }) =>
        settle(error ? { error: decode(error) } : { text: decode(result.json).content[0].text }),
      failed: (failure) => settle({ failure, status: server.status }),
    };
    const params = Body.of({ name, arguments: args, ...(progressToken && { _meta: { progressToken } }) });
    const submitted = server.defaultPool.submit({ method: "tools/call", params, caller, ...options });
    return Object.assign(outcome, { notifications, cancel: () => submitted.cancel("Changed my mind") });
  };
  return { server, reaches, call, signal: (name) => process.kill(server.status.pid, name) };
}

/** One server over a scripted `peer`, whatever becomes of its start. */
export async function supervise(peer, settings = {}, top = {}, profile?) {
  const { servers, ...rest } = await startFleet({ one: { ...peer.entry, ...settings } }, top, profile);
  const receives = (method, count = 1) => eventually(() => peer.received(method)).toHaveLength(count);
  const begins = (tag, count = 1) => eventually(() => peer.runs(tag)).toHaveLength(count);
  return { ...rest, ...servers.one, peer, receives, begins };
}

async function whenReady(peer, settings, top) {
  const supervised = await supervise(peer, settings, top);
  await supervised.reaches("ready");
  return supervised;
}

export const readyStdio = (script, settings, top) => whenReady(scriptedStdio(script), settings, top);
export const readyHttp = async (script, settings, top) => whenReady(await scriptedHttp(script), settings, top);

/** An `intercept` that answers the given methods, or tags of calls, with `[status, headers]`. */
export const refusing = (refusals) => (message, response) => {
  const refusal = refusals[message.params?.arguments?.tag] ?? refusals[message.method] ?? refusals["*"];
  return refusal && response.writeHead(...refusal).end();
};

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
