/**
 * What is said on the daemon's socket, in lines of JSON.
 *
 *   visitor: Hello   daemon: Status                                    (status, stop)
 *   visitor: Hello   daemon: Needs   visitor: Place   daemon: Terms    (attach; MCP follows, with Notices in between)
 *
 * The daemon may answer with a Refusal instead, and throughout sends an empty line as its pulse. Any release can ask
 * any other for `status` and `stop`; `attach` needs the same PROTOCOL on both sides.
 */
import type { Socket } from "node:net";
import type { Workspace } from "../config/settings.ts";
import type { ReplayRules } from "./replay-rules.ts";

export const PROTOCOL = 1;
export const PULSE_MS = 3_000;
/** How long the daemon waits for each of a visitor's lines. */
export const PATIENCE_MS = 30_000;

export interface Hello {
  readonly protocol: number;
  readonly version: string;
  readonly ask: "attach" | "status" | "stop";
  /** Without one, every server. */
  readonly server?: string;
}

export interface Problem {
  readonly message: string;
  readonly hint: string;
}

export interface Status {
  readonly pid: number;
  readonly version: string;
  readonly state: "starting" | "running" | "misconfigured" | "stopping";
  /** ISO 8601. */
  readonly since: string;
  readonly clients: number;
  readonly servers: number;
  readonly config: string;
  readonly log: string;
  readonly problem?: Problem;
}

export interface Needs {
  readonly variables: readonly string[];
}

export interface Place extends Workspace {
  /** The client's PATH. */
  readonly path?: string;
}

/** The servers' settings that only `attach` can apply. */
export interface Terms {
  readonly replay: ReplayRules;
  readonly drainTimeout: number;
}

/** `leaving`: the next daemon will take it. */
export type Refusal = { readonly refused: Problem | "leaving" };

/** The method of the JSON-RPC notification whose params are a Notice. */
export const NOTICE = "notifications/upkeep/daemon";

export type Notice =
  | ({ readonly kind: "terms" } & Terms)
  /** `outdated`: the config refers to variables that the client was not asked for. */
  | { readonly kind: "stopped" | "replaced" | "outdated" };

/** A whole environment fits. */
const MAX_LINE_BYTES = 4 * 2 ** 20;
const LF = 0x0a;

export function say(socket: Socket, line: object): void {
  if (socket.writable) socket.write(`${JSON.stringify(line)}\n`);
}

/**
 * The next object, or undefined once the socket has closed, which a line that is not one sees to. It leaves the socket
 * paused, with all that follows unread. The caller bounds the wait.
 */
export function hear<T extends object>(socket: Socket): Promise<T | undefined> {
  if (socket.destroyed) return Promise.resolve(undefined);
  return new Promise((resolve) => {
    let held = Buffer.alloc(0);
    const settle = (line?: T) => {
      socket.off("data", read).off("close", closed).pause();
      resolve(line);
    };
    const closed = () => settle();
    const read = (chunk: Buffer) => {
      held = Buffer.concat([held, chunk]);
      while (held[0] === LF) held = held.subarray(1);
      const end = held.indexOf(LF);
      if (end === -1 && held.length <= MAX_LINE_BYTES) return;
      const line = objectIn(held.toString("utf8", 0, end));
      settle(line as T | undefined);
      if (line) socket.unshift(held.subarray(end + 1));
      else socket.destroy();
    };
    socket.on("data", read).on("close", closed).resume();
  });
}

function objectIn(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
