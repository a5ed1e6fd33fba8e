// The visitor's side of an attachment, up to the first MCP message.
import { VERSION } from "../../base/version.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { type Contact, contact } from "../connect.ts";
import { type Claim, liveClaim } from "../election/claims.ts";
import { isNewer } from "../election/versions.ts";
import { daemonLogFile } from "../log.ts";
import { evict, pause } from "../stop.ts";
import { hear, type Needs, type Place, type Refusal, say, type Terms } from "../wire.ts";
import { type Summons, spawnDaemon } from "./spawn.ts";

export interface Visitor extends Summons {
  readonly server: string | undefined;
  readonly folder: string;
}

export interface Attached extends Contact {
  readonly terms: Terms;
}

export const logHint = (home: string): string => `attach starts a new one. The daemon's log is ${daemonLogFile(home)}`;

/**
 * Finds or starts the daemon, and agrees on terms. It waits out one that is leaving, which its own deadlines see to.
 * Every other failure is thrown, so that the lifecycle's backoff paces the next try.
 */
export async function dial(visitor: Visitor, signal: AbortSignal): Promise<Attached> {
  for (;;) {
    const claim = await findDaemon(visitor, signal);
    signal.throwIfAborted();
    const daemon = contact(claim, { ask: "attach", server: visitor.server }, visitor.clock);
    signal.addEventListener("abort", () => daemon.socket.destroy());
    const answer = await negotiate(daemon, visitor);
    if (answer && !("refused" in answer)) return { ...daemon, terms: answer };
    if (answer && answer.refused !== "leaving") {
      daemon.socket.destroy();
      throw new FaultError({ ...answer.refused, kind: "config" });
    }
    daemon.socket.resume();
    if ((await daemon.closed) === "frozen") await evict(claim, visitor.clock);
    else if (answer) await pause(visitor.clock);
    else throw gone(visitor.home);
  }
}

async function findDaemon(visitor: Visitor, signal: AbortSignal): Promise<Claim> {
  const running = await liveClaim(visitor.home);
  if (running && !isNewer(VERSION, running.version)) return running;
  signal.throwIfAborted();
  await spawnDaemon(visitor, signal);
  const claim = await liveClaim(visitor.home);
  if (claim) return claim;
  throw gone(visitor.home);
}

async function negotiate({ socket }: Contact, { folder, env }: Visitor): Promise<Terms | Refusal | undefined> {
  const needs = await hear<Needs | Refusal>(socket);
  if (!needs || "refused" in needs) return needs;
  const given = needs.variables.flatMap((name) => (typeof env[name] === "string" ? [[name, env[name]]] : []));
  say(socket, { folder, env: Object.fromEntries(given), path: env.PATH } satisfies Place);
  return hear<Terms | Refusal>(socket);
}

function gone(home: string): FaultError {
  const message = "The upkeep daemon ended before it had answered";
  return new FaultError({ kind: "stream-closed", message, hint: logHint(home) });
}
