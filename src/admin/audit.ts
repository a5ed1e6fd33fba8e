import type { IncomingMessage } from "node:http";
import { ADMIN_PRINCIPAL } from "../auth/admin-token.ts";
import type { AuditEntry } from "../supervisor/audit.ts";
import type { Runtime } from "../supervisor/runtime.ts";

/** Runs an admin's action on a server, and records how it ended. */
export async function audited<T>(
  runtime: Runtime,
  { request, action, server }: { request: IncomingMessage; action: string; server: string },
  work: () => Promise<T>,
  hasSucceeded: (result: T) => boolean = () => true,
): Promise<T> {
  const startedAt = runtime.clock.now();
  const address = request.socket.remoteAddress;
  let outcome: AuditEntry["outcome"] = "failed";
  try {
    const result = await work();
    if (hasSucceeded(result)) outcome = "ok";
    return result;
  } finally {
    const durationMs = runtime.clock.now() - startedAt;
    runtime.audit?.record({ caller: ADMIN_PRINCIPAL, action, server, outcome, durationMs, address });
  }
}
