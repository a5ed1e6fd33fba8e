// `attach` is a supervisor whose one server is the daemon. Reconnecting, replay, subscriptions and the log level are
// therefore the lifecycle's usual work, and nothing here repeats a rule of it.
import { isDeepStrictEqual } from "node:util";
import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS, type ServerSpec, type Settings } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { Fleet } from "../../supervisor/fleet.ts";
import { toCause } from "../../supervisor/pool/causes.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import type { Open, Runtime } from "../../supervisor/runtime.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { replaySettings } from "../replay-rules.ts";
import type { AttachSettings, DaemonNotification } from "../wire.ts";
import type { AttachOptions } from "./handshake.ts";
import { openDaemon } from "./transport.ts";

/** The longest delay that a timer allows. The daemon applies each server's own limits while its heartbeat lasts. */
const NO_LIMIT = 2 ** 31 - 1;
/** The largest `maxMessageSize` that a config can give, and the daemon's additions to a message. */
const MAX_MESSAGE_SIZE = 257 * 2 ** 20;
const MAX_CALLS = 65_536;
/** A retry costs one local connection, so a fixed config need not wait long. */
const RETRY_MS = 2_000;

const SETTINGS: Settings = {
  ...DEFAULT_SETTINGS,
  startTimeout: NO_LIMIT,
  callTimeout: NO_LIMIT,
  maxCallTime: NO_LIMIT,
  waitTimeout: NO_LIMIT,
  probeInterval: NO_LIMIT,
  maxMessageSize: MAX_MESSAGE_SIZE,
  maxConcurrent: MAX_CALLS,
  maxQueue: MAX_CALLS,
  // Only a refusal parks the server. Each try to start a daemon costs a process, so those keep backing off.
  maxFailures: Infinity,
  parkedInterval: RETRY_MS,
};

export function createAttachFleet(target: AttachOptions, runtime: Runtime): { fleet: Fleet; server: Server } {
  let applied: AttachSettings | undefined;
  const onNotification = (notification: DaemonNotification) => {
    if (notification.kind !== "terms") return reconnectAfter(server, notification.kind);
    // Each reconnect sends the settings again, and a new `replayFor` function would count as a change.
    if (!isDeepStrictEqual(notification, applied)) server.update({ ...spec, settings: settingsFor(notification) });
    applied = notification;
  };
  const open: Open = (_, options, events) => openDaemon(target, options, { ...events, onNotification });
  const fleet = new Fleet(
    { ...DEFAULT_FLEET_SETTINGS, maxMessageSize: MAX_MESSAGE_SIZE },
    { ...runtime, load: async () => open, speaksBothEras: true },
  );
  const spec: ServerSpec = {
    name: target.server ?? "upkeep",
    launch: { kind: "command", command: target.script, args: ["daemon", "run"], env: {}, baseEnv: {}, cwd: undefined },
    settings: SETTINGS,
    secrets: [],
    variables: [],
  };
  const server = fleet.add(spec, { dedicated: true });
  return { fleet, server };
}

const settingsFor = ({ replay, drainTimeout, restartNotice = true }: AttachSettings): Settings => ({
  ...SETTINGS,
  ...replaySettings(replay),
  drainTimeout,
  restartNotice,
});

/** Otherwise the restart notice would put the daemon's end down to idleness or to the config. */
function explainRestart({ context, instances }: Pool, reason: "stopped" | "replaced"): void {
  const message = `The upkeep daemon was ${reason === "replaced" ? "replaced by another version" : "stopped"}`;
  const fault: Fault = { kind: "stopped", message, hint: "Nothing needs fixing." };
  for (const { restartNotices, state } of instances)
    restartNotices.ended(toCause(context, fault, "close", state.epoch));
}

/** Both commands let running calls finish, and queue new ones for the next connection. */
function reconnectAfter({ defaultPool: pool, status }: Server, reason: "stopped" | "replaced" | "outdated"): void {
  const isReady = status.state === "ready";
  // The daemon repeats "outdated" with every heartbeat, so it can wait until no call is running.
  if (reason === "outdated" && (!isReady || status.inFlight > 0)) return;
  if (isReady && reason !== "outdated") explainRestart(pool, reason);
  if (isReady || status.state === "starting") pool.command(reason === "stopped" && isReady ? "idle" : "restart");
}
