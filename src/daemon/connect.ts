// Connects to a daemon, and detects one that has frozen.
import { connect, type Socket } from "node:net";
import type { Clock } from "../base/clock.ts";
import { formatDuration } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import type { Fault } from "../lifecycle/cause.ts";
import { isBusy } from "./busy.ts";
import type { Claim } from "./election/claims.ts";
import { HEARTBEAT_MS, type Hello, PROTOCOL, writeLine } from "./wire.ts";

/** Missed heartbeats are counted, not timed, so that a machine that has slept costs only one miss. */
const MAX_MISSES = 5;
/** A daemon that the system shows at work is given this many, since killing it would end every client's calls. */
const MAX_BUSY_MISSES = 40;

export const FROZEN: Fault = {
  kind: "unresponsive",
  misses: MAX_MISSES,
  message: `The upkeep daemon was silent for ${formatDuration(MAX_MISSES * HEARTBEAT_MS)} or more`,
};

export interface DaemonSocket {
  readonly claim: Claim;
  /** The socket is destroyed if the daemon's heartbeat stops, which bounds every wait on it. */
  readonly socket: Socket;
  readonly closed: Promise<"frozen" | "closed">;
}

/**
 * Connects and sends `Hello`. Probes can't replace the heartbeat: running calls defer them, and a call through the
 * daemon has no deadline but its server's.
 */
export function connectToDaemon(claim: Claim, hello: Pick<Hello, "ask" | "server">, clock: Clock): DaemonSocket {
  // Every error is followed by "close".
  const socket = connect(claim.socket).on("error", () => {});
  writeLine(socket, { protocol: PROTOCOL, version: VERSION, ...hello } satisfies Hello);
  let bytesRead = 0;
  let misses = 0;
  let limit = MAX_MISSES;
  let isFrozen = false;
  const checkHeartbeat = () => {
    misses = socket.bytesRead === bytesRead ? misses + 1 : 0;
    bytesRead = socket.bytesRead;
    if (misses === 0) limit = MAX_MISSES;
    else
      void isBusy(claim.pid).then((busy) => {
        if (busy) limit = Math.min(misses + MAX_MISSES, MAX_BUSY_MISSES);
      });
    isFrozen = misses >= limit;
    if (isFrozen) socket.destroy();
    else timer = clock.after(HEARTBEAT_MS, checkHeartbeat);
  };
  let timer = clock.after(HEARTBEAT_MS, checkHeartbeat);
  const closed = new Promise<"frozen" | "closed">((resolve) =>
    socket.once("close", () => {
      timer.cancel();
      resolve(isFrozen ? "frozen" : "closed");
    }),
  );
  return { claim, socket, closed };
}
