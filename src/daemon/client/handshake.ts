// The client's side of an attachment, up to the first MCP message.
import type { Readable, Writable } from "node:stream";
import type { Logger } from "../../base/logger.ts";
import { VERSION } from "../../base/version.ts";
import { contextEnvironment } from "../../config/variables/environment.ts";
import { looksSecret } from "../../config/variables/secrets.ts";
import { freshId } from "../../host/control/records.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { connectToDaemon, type DaemonSocket } from "../connect.ts";
import { type Claim, claimObstacle, liveClaim } from "../election/claims.ts";
import { isNewer } from "../election/versions.ts";
import { daemonLogFile } from "../log.ts";
import { killDaemon, pause } from "../stop.ts";
import {
  type AttachAnswer,
  type AttachSettings,
  type Refusal,
  readLine,
  type VariablesRequest,
  type WorkspaceReport,
  writeLine,
} from "../wire.ts";
import { type SpawnOptions, spawnDaemon } from "./spawn.ts";

export interface AttachOptions extends SpawnOptions {
  readonly server: string | undefined;
  readonly folder: string;
  readonly logger: Logger;
  /** Takes the names of the variables on the client's entry that don't reach the server, at each connection. */
  onUnusedVariables?(names: readonly string[]): void;
}

/** A connection to whatever runs the servers, once its handshake is over. */
export interface Channel {
  readonly pid: number;
  readonly settings: AttachSettings;
  readonly input: Readable;
  readonly output: Writable;
  /** Resolves when the connection has ended, and nothing on the other side can still run a call. */
  readonly closed: Promise<"frozen" | "closed">;
  close(): Promise<unknown>;
}

export const logHint = (home: string): string => `attach starts a new one. The daemon's log is ${daemonLogFile(home)}`;

/**
 * Finds or starts the daemon, and completes the handshake. It waits for a stopping daemon to exit, which that daemon's
 * own deadlines bound. Every other failure is thrown, so that the lifecycle's backoff paces the next try. If no daemon
 * can be started for lack of room or rights, it returns the system's error code.
 */
export async function attachToDaemon(target: AttachOptions, signal: AbortSignal): Promise<Channel | string> {
  for (;;) {
    const claim = await findDaemon(target, signal);
    signal.throwIfAborted();
    if (typeof claim === "string") return claim;
    const daemon = connectToDaemon(claim, { ask: "attach", server: target.server }, target.clock);
    signal.addEventListener("abort", () => daemon.socket.destroy());
    const answer = await negotiate(daemon, target);
    if (answer && !("refused" in answer)) {
      const { unusedVariables = [], ...settings } = answer;
      // The daemon can't tell which client's entry started this process, but the environment can.
      target.onUnusedVariables?.(unusedVariables.filter((name) => target.env[name] !== undefined));
      return channelTo(daemon, settings, target);
    }
    if (answer && answer.refused !== "leaving") {
      daemon.socket.destroy();
      throw new FaultError({ ...answer.refused, kind: "config" });
    }
    daemon.socket.resume();
    if ((await daemon.closed) === "frozen") await killDaemon(claim, target.clock);
    else if (answer) await pause(target.clock);
    else throw endedEarlyError(target.home);
  }
}

function channelTo(
  { claim, socket, closed }: DaemonSocket,
  settings: AttachSettings,
  { clock }: AttachOptions,
): Channel {
  return {
    pid: claim.pid,
    settings,
    input: socket,
    output: socket,
    closed: closed.then(async (ending) => {
      // A frozen daemon is killed before any call is replayed, or it might wake and run that call too. If it survives,
      // the next connection attempt reports that.
      if (ending === "frozen") await killDaemon(claim, clock).catch(() => {});
      return ending;
    }),
    close() {
      socket.destroy();
      return closed;
    },
  };
}

async function findDaemon(target: AttachOptions, signal: AbortSignal): Promise<Claim | string> {
  const running = await liveClaim(target.home);
  if (running && !isNewer(VERSION, running.version)) return running;
  const obstacle = await claimObstacle(target.home, freshId());
  if (obstacle) return running ?? obstacle;
  signal.throwIfAborted();
  await spawnDaemon(target, signal);
  const claim = await liveClaim(target.home);
  if (claim) return claim;
  throw endedEarlyError(target.home);
}

async function negotiate({ socket }: DaemonSocket, target: AttachOptions): Promise<AttachAnswer | Refusal | undefined> {
  const request = await readLine<VariablesRequest | Refusal>(socket);
  if (!request || "refused" in request) return request;
  writeLine(socket, workspaceReport(target, request.variables));
  return readLine<AttachAnswer | Refusal>(socket);
}

export function workspaceReport({ server, folder, env }: AttachOptions, variables: readonly string[]): WorkspaceReport {
  const given = variables.flatMap((name) => (typeof env[name] === "string" ? [[name, env[name]]] : []));
  // Without a name, the context goes to every server, and a key that is meant for one must not reach the others.
  const passed = Object.entries(contextEnvironment(env)).filter(([name]) => server !== undefined || !looksSecret(name));
  return { folder, env: Object.fromEntries(given), context: Object.fromEntries(passed), path: env.PATH };
}

function endedEarlyError(home: string): FaultError {
  const message = "The upkeep daemon ended before it had answered";
  return new FaultError({ kind: "stream-closed", message, hint: logHint(home) });
}
