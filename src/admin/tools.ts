// Lists and calls a server's tools for the API, whose callers have no MCP session. Payloads stay bytes.

import { createHash } from "node:crypto";
import { ADMIN_PRINCIPAL } from "../auth/admin-token.ts";
import type { Clock } from "../base/clock.ts";
import { failureAnswer } from "../gateway/routing/failure-answer.ts";
import { SingleView } from "../gateway/views/single.ts";
import type { ClientRef } from "../gateway/views/view.ts";
import type { Body } from "../protocol/body.ts";
import { LATEST_LEGACY_VERSION } from "../protocol/eras.ts";
import { EMPTY_OBJECT, encode, type Json, joinMembers } from "../protocol/json.ts";
import { ErrorCode, errorAnswer, type ResponseBody, readError } from "../protocol/message.ts";
import type { AuditEntry } from "../supervisor/audit.ts";
import type { Listing } from "../supervisor/catalog/catalog.ts";
import type { Caller, Client } from "../supervisor/client.ts";
import { UPKEEP_INFO } from "../supervisor/connection/client-profile.ts";
import type { Server } from "../supervisor/server/server.ts";

/** An HTTP status, and the JSON object that goes with it. */
export interface Reply {
  readonly status: 200 | 404 | 502;
  readonly json: Json;
}

export interface CallWatcher {
  /** Cancels the call. */
  readonly signal: AbortSignal;
  /** Called with the params of each progress notification. */
  onProgress(progress: Json): void;
}

/** One client for all such calls, so that an isolated server keeps its state from one to the next. */
const ADMIN: Client & ClientRef = {
  id: "admin-api",
  key: "admin-api",
  user: ADMIN_PRINCIPAL,
  profile: { protocolVersion: LATEST_LEGACY_VERSION, info: UPKEEP_INFO, capabilities: EMPTY_OBJECT },
  notified() {},
  asked(request) {
    const why = `A call from upkeep's command line or API can't answer ${request.method}`;
    request.answer(errorAnswer(ErrorCode.methodNotFound, why));
  },
};

export async function listTools(server: Server, clock: Clock): Promise<Reply> {
  const { result, error } = await new SingleView(server, clock).list("tools", ADMIN, "modern");
  if (error !== undefined) return refusal(error);
  const tools = result.fields.get("tools") ?? encode([]);
  const held =
    server
      .poolSeenBy(ADMIN)
      .catalog.listing("tools")
      ?.unapproved.map(({ key }) => key) ?? [];
  return { status: 200, json: joinMembers(Object.entries({ tools, ...(held.length > 0 && { held: encode(held) }) })) };
}

/** Changes whenever a tool does, listed or held back. It asks the server nothing, so it may be polled. */
export function toolsRevision({ pools }: Server): string {
  const listings = pools.flatMap(({ catalog }) => catalog.listing("tools") ?? []);
  return digestOf([...new Set(listings.map(revisionOf))]);
}

const revisions = new WeakMap<Listing, string>();

function revisionOf(listing: Listing): string {
  const parts = () => [listing.entries.values(), listing.unapproved].map((tools) => [...tools].map(({ json }) => json));
  const revision = revisions.get(listing) ?? digestOf(parts().map(digestOf));
  revisions.set(listing, revision);
  return revision;
}

const digestOf = (texts: readonly string[]): string =>
  texts.reduce((hash, text) => hash.update(text), createHash("sha256")).digest("base64url");

/** `params` holds the tool's `name` and its `arguments`. Resolves to undefined if the call is cancelled. */
export async function callTool(server: Server, params: Body, watcher: CallWatcher): Promise<Reply | undefined> {
  if (!server.poolSeenBy(ADMIN).catalog.allowsTool(params.name ?? "")) {
    auditUnsent(server, params, { outcome: "refused", reason: "hidden" });
    return { status: 404, json: encode({ error: "The config's tools.include or tools.exclude hides that tool." }) };
  }
  const answer = await submit(server, params, watcher);
  if (answer === undefined) return undefined;
  return answer.result ? { status: 200, json: joinMembers([["result", answer.result.json]]) } : refusal(answer.error);
}

function submit(server: Server, params: Body, { signal, onProgress }: CallWatcher): Promise<ResponseBody | undefined> {
  const method = "tools/call";
  return new Promise((resolve) => {
    if (signal.aborted) {
      auditUnsent(server, params, { outcome: "cancelled" });
      return resolve(undefined);
    }
    const pool = server.poolFor(ADMIN);
    if ("cause" in pool) {
      auditUnsent(server, params, { outcome: "refused", reason: pool.cause.kind });
      return resolve(failureAnswer(method, pool));
    }
    const caller: Caller = {
      client: ADMIN,
      takesInputRequired: false,
      logLevel: undefined,
      answered: resolve,
      failed: (failure) => resolve(failureAnswer(method, failure)),
      asked: ADMIN.asked,
      notified(notification) {
        if (notification.method === "notifications/progress")
          onProgress(notification.params.with({ progressToken: undefined }).json);
      },
    };
    const call = pool.submit({ method, params: params.withMeta({ progressToken: encode(0) }), caller });
    signal.addEventListener("abort", () => {
      call.cancel("The caller has left");
      resolve(undefined);
    });
  });
}

/** Records a call that never reaches the supervisor, which records the others. */
export function auditUnsent(
  server: Server,
  params: Body,
  end: Pick<AuditEntry, "outcome" | "reason" | "status">,
): void {
  const { runtime, redact } = server.defaultPool.context;
  const name = params.name;
  const call = { caller: ADMIN_PRINCIPAL, action: "tools/call", server: server.name, tool: name && redact(name) };
  runtime.audit?.record({ ...call, delivery: "not-sent", ...end });
}

function refusal(error: Json): Reply {
  const members = { error: encode(readError(error).message), rpcError: error };
  return { status: 502, json: joinMembers(Object.entries(members)) };
}
