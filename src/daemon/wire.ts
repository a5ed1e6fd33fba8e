/**
 * The protocol on the daemon's socket, in lines of JSON. The client sends first, and the two sides take turns.
 *
 *   status, stop:  Hello, Status
 *   attach:        Hello, VariablesRequest, WorkspaceReport, AttachAnswer; then MCP, mixed with DaemonNotifications
 *
 * The daemon may answer with a Refusal instead, and throughout sends an empty line as its heartbeat. Any release can ask
 * any other for `status` and `stop`; `attach` needs the same PROTOCOL on both sides.
 */
import type { Socket } from "node:net";
import { oneLine } from "../base/text.ts";
import type { Workspace } from "../config/settings.ts";
import type { ReplayRules } from "./replay-rules.ts";

export const PROTOCOL = 1;
export const HEARTBEAT_MS = 3_000;
/** How long the daemon waits for each line of a client's handshake. */
export const HANDSHAKE_TIMEOUT_MS = 30_000;

export interface Hello {
  readonly protocol: number;
  readonly version: string;
  readonly ask: "attach" | "status" | "stop";
  /** The server to attach to. Without a name, the client gets every server. */
  readonly server?: string;
}

export interface Problem {
  readonly message: string;
  readonly hint: string;
}

export const noSuchServer = (name: string, config: string): Problem => ({
  message: `No server is named "${oneLine(name, 100)}" in ${config}`,
  hint: "Add it with `upkeep add`, or correct the name after `attach`.",
});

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

export interface VariablesRequest {
  readonly variables: readonly string[];
}

export interface WorkspaceReport extends Workspace {
  /** The client's PATH. */
  readonly path?: string;
}

/** The servers' settings that only `attach` can apply. */
export interface AttachSettings {
  readonly replay: ReplayRules;
  readonly drainTimeout: number;
  /** An older daemon sends none. */
  readonly restartNotice?: boolean;
}

/** The end of the handshake. */
export interface AttachAnswer extends AttachSettings {
  /** The names of the variables on the client's entry that don't reach the server. An older daemon sends none. */
  readonly unusedVariables?: readonly string[];
}

/** `leaving` means that this daemon is stopping, and the client should try the next one. */
export type Refusal = { readonly refused: Problem | "leaving" };

/** The method of the JSON-RPC notification whose params are a `DaemonNotification`. */
export const DAEMON_NOTIFICATION = "notifications/upkeep/daemon";

export type DaemonNotification =
  | ({ readonly kind: "terms" } & AttachSettings)
  /** `outdated` means that the config now refers to variables that the client was not asked for. */
  | { readonly kind: "stopped" | "replaced" | "outdated" };

/** This is large enough for a whole environment. */
const MAX_LINE_BYTES = 4 * 2 ** 20;
const LF = 0x0a;

export function writeLine(socket: Socket, line: object): void {
  if (socket.writable) socket.write(`${JSON.stringify(line)}\n`);
}

/**
 * Reads the next JSON object, or returns undefined once the socket has closed. Any other line closes the socket. The
 * socket is left paused, with the rest of its data unread. The caller bounds the wait.
 */
export function readLine<T extends object>(socket: Socket): Promise<T | undefined> {
  if (socket.destroyed) return Promise.resolve(undefined);
  return new Promise((resolve) => {
    let buffered = Buffer.alloc(0);
    const settle = (line?: T) => {
      socket.off("data", read).off("close", closed).pause();
      resolve(line);
    };
    const closed = () => settle();
    const read = (chunk: Buffer) => {
      buffered = Buffer.concat([buffered, chunk]);
      while (buffered[0] === LF) buffered = buffered.subarray(1);
      const end = buffered.indexOf(LF);
      if (end === -1 && buffered.length <= MAX_LINE_BYTES) return;
      const line = objectIn(buffered.toString("utf8", 0, end));
      settle(line as T | undefined);
      if (line) socket.unshift(buffered.subarray(end + 1));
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
