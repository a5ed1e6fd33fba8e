// Talking to a daemon, which may have frozen.
import { connect, type Socket } from "node:net";
import type { Clock } from "../base/clock.ts";
import { formatDuration } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import type { Fault } from "../lifecycle/cause.ts";
import type { Claim } from "./election/claims.ts";
import { type Hello, PROTOCOL, PULSE_MS, say } from "./wire.ts";

/** Counted rather than timed, so that a machine that has slept costs one miss. */
const MAX_MISSES = 5;

export const FROZEN: Fault = {
  kind: "unresponsive",
  misses: MAX_MISSES,
  message: `The upkeep daemon was silent for ${formatDuration(MAX_MISSES * PULSE_MS)}`,
};

export interface Contact {
  readonly claim: Claim;
  /** It is destroyed if the daemon's pulse stops, which bounds every wait on it. */
  readonly socket: Socket;
  readonly closed: Promise<"frozen" | "closed">;
}

/**
 * Says hello. The daemon has a pulse because probes would not do: calls defer those, and a call through the daemon has
 * no deadline but its server's.
 */
export function contact(claim: Claim, hello: Pick<Hello, "ask" | "server">, clock: Clock): Contact {
  // Every error is followed by "close".
  const socket = connect(claim.socket).on("error", () => {});
  say(socket, { protocol: PROTOCOL, version: VERSION, ...hello } satisfies Hello);
  let bytesRead = 0;
  let misses = 0;
  const listen = () => {
    misses = socket.bytesRead === bytesRead ? misses + 1 : 0;
    bytesRead = socket.bytesRead;
    if (misses < MAX_MISSES) timer = clock.after(PULSE_MS, listen);
    else socket.destroy();
  };
  let timer = clock.after(PULSE_MS, listen);
  const closed = new Promise<"frozen" | "closed">((resolve) =>
    socket.once("close", () => {
      timer.cancel();
      resolve(misses < MAX_MISSES ? "closed" : "frozen");
    }),
  );
  return { claim, socket, closed };
}
