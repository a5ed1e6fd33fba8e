// `attach` is a supervisor whose one server is the daemon. Reconnecting, replay, subscriptions and the log level are
// therefore the lifecycle's usual work, and nothing here repeats a rule of it.
import { isDeepStrictEqual } from "node:util";
import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS, type ServerSpec, type Settings } from "../../config/settings.ts";
import { Fleet } from "../../supervisor/fleet.ts";
import type { Open, Runtime } from "../../supervisor/runtime.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { replaySettings } from "../replay-rules.ts";
import type { Notice, Terms } from "../wire.ts";
import type { Visitor } from "./handshake.ts";
import { openDaemon } from "./transport.ts";

/** As long as a timer can be. The daemon applies each server's own limits, and its pulse shows that it still does. */
const LEFT_TO_THE_DAEMON = 2 ** 31 - 1;
/** The largest `maxMessageSize` that a config can give, and the daemon's additions to a message. */
const MAX_MESSAGE_SIZE = 257 * 2 ** 20;
const MAX_CALLS = 65_536;
/** A try costs one local connection, so a mended config need not wait long. */
const RETRY_MS = 2_000;

const SETTINGS: Settings = {
  ...DEFAULT_SETTINGS,
  startTimeout: LEFT_TO_THE_DAEMON,
  callTimeout: LEFT_TO_THE_DAEMON,
  maxCallTime: LEFT_TO_THE_DAEMON,
  waitTimeout: LEFT_TO_THE_DAEMON,
  probeInterval: LEFT_TO_THE_DAEMON,
  maxMessageSize: MAX_MESSAGE_SIZE,
  maxConcurrent: MAX_CALLS,
  maxQueue: MAX_CALLS,
  // Only a refusal parks it. A daemon that can't be started costs a process a try, and so is tried ever more slowly.
  maxFailures: Infinity,
  parkedInterval: RETRY_MS,
};

export function frontFor(visitor: Visitor, runtime: Runtime): { fleet: Fleet; server: Server } {
  let applied: Terms | undefined;
  const noticed = (notice: Notice) => {
    if (notice.kind !== "terms") return obey(server, notice.kind);
    // Each reconnect brings them again, and a new `replayFor` function would count as a change of settings.
    if (!isDeepStrictEqual(notice, applied)) server.update({ ...spec, settings: settingsFor(notice) });
    applied = notice;
  };
  const open: Open = (_, options, events) => openDaemon(visitor, options, { ...events, noticed });
  const fleet = new Fleet(
    { ...DEFAULT_FLEET_SETTINGS, maxMessageSize: MAX_MESSAGE_SIZE },
    { ...runtime, load: async () => open, speaksBothEras: true },
  );
  const spec: ServerSpec = {
    name: visitor.server ?? "upkeep",
    launch: { kind: "command", command: visitor.script, args: ["daemon", "run"], env: {}, baseEnv: {}, cwd: undefined },
    settings: SETTINGS,
    secrets: [],
    variables: [],
  };
  const server = fleet.add(spec, { dedicated: true });
  return { fleet, server };
}

const settingsFor = ({ replay, drainTimeout }: Terms): Settings => ({
  ...SETTINGS,
  ...replaySettings(replay),
  drainTimeout,
});

/** Either order lets running calls finish, and holds new ones for the next connection. */
function obey({ pool, status }: Server, news: "stopped" | "replaced" | "outdated"): void {
  const isReady = status.state === "ready";
  // The daemon says it again with every pulse.
  if (news === "outdated" && (!isReady || status.inFlight > 0)) return;
  if (isReady || status.state === "starting") pool.tell(news === "stopped" && isReady ? "idle" : "restart");
}
