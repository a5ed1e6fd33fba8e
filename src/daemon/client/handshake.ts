// The client's side of an attachment, up to the first MCP message.
import { VERSION } from "../../base/version.ts";
import { contextEnvironment } from "../../config/variables/environment.ts";
import { looksSecret } from "../../config/variables/secrets.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { connectToDaemon, type DaemonSocket } from "../connect.ts";
import { type Claim, liveClaim } from "../election/claims.ts";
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
  /** Takes the names of the variables on the client's entry that don't reach the server, at each connection. */
  onUnusedVariables?(names: readonly string[]): void;
}

export interface Attached extends DaemonSocket {
  readonly settings: AttachSettings;
}

export const logHint = (home: string): string => `attach starts a new one. The daemon's log is ${daemonLogFile(home)}`;

/**
 * Finds or starts the daemon, and completes the handshake. It waits for a stopping daemon to exit, which that daemon's
 * own deadlines bound. Every other failure is thrown, so that the lifecycle's backoff paces the next try.
 */
export async function attachToDaemon(target: AttachOptions, signal: AbortSignal): Promise<Attached> {
  for (;;) {
    const claim = await findDaemon(target, signal);
    signal.throwIfAborted();
    const daemon = connectToDaemon(claim, { ask: "attach", server: target.server }, target.clock);
    signal.addEventListener("abort", () => daemon.socket.destroy());
    const answer = await negotiate(daemon, target);
    if (answer && !("refused" in answer)) {
      const { unusedVariables = [], ...settings } = answer;
      // The daemon can't tell which client's entry started this process, but the environment can.
      target.onUnusedVariables?.(unusedVariables.filter((name) => target.env[name] !== undefined));
      return { ...daemon, settings };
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

async function findDaemon(target: AttachOptions, signal: AbortSignal): Promise<Claim> {
  const running = await liveClaim(target.home);
  if (running && !isNewer(VERSION, running.version)) return running;
  signal.throwIfAborted();
  await spawnDaemon(target, signal);
  const claim = await liveClaim(target.home);
  if (claim) return claim;
  throw endedEarlyError(target.home);
}

async function negotiate(
  { socket }: DaemonSocket,
  { server, folder, env }: AttachOptions,
): Promise<AttachAnswer | Refusal | undefined> {
  const request = await readLine<VariablesRequest | Refusal>(socket);
  if (!request || "refused" in request) return request;
  const given = request.variables.flatMap((name) => (typeof env[name] === "string" ? [[name, env[name]]] : []));
  // Without a name, the context goes to every server, and a key that is meant for one must not reach the others.
  const passed = Object.entries(contextEnvironment(env)).filter(([name]) => server !== undefined || !looksSecret(name));
  const context = Object.fromEntries(passed);
  writeLine(socket, { folder, env: Object.fromEntries(given), context, path: env.PATH } satisfies WorkspaceReport);
  return readLine<AttachAnswer | Refusal>(socket);
}

function endedEarlyError(home: string): FaultError {
  const message = "The upkeep daemon ended before it had answered";
  return new FaultError({ kind: "stream-closed", message, hint: logHint(home) });
}
