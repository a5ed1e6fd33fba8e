// Audit entries for the calls that the gateway ends by itself. The supervisor records those that reach it.
import type { Body } from "../../protocol/body.ts";
import { isInputRequired } from "../../protocol/eras.ts";
import { decodeString } from "../../protocol/json.ts";
import type { Request, ResponseBody } from "../../protocol/message.ts";
import type { AuditEntry } from "../../supervisor/audit.ts";
import { callerOf, targetOf } from "../../supervisor/calls/audit.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import type { Server } from "../../supervisor/server/server.ts";
import type { Exchange } from "../exchange.ts";
import { namePrefix } from "../views/aliases.ts";
import { CALL, CALL_READ_ONLY, SEARCH } from "../views/search/tools.ts";
import type { View } from "../views/view.ts";
import { OVERLOADED } from "./failure-answer.ts";

interface Target {
  readonly server: Server | undefined;
  readonly tool: string | undefined;
}

/** Records the request when it ends, unless it has become a call by then. */
export function auditUnlessRelayed(fleet: Fleet, exchange: Exchange): void {
  const arrivedAt = fleet.runtime.clock.now();
  exchange.whenDone((_, answer) => {
    if (exchange.isRelayed) return;
    const { audit, clock } = fleet.runtime;
    const { request, context } = exchange;
    const target = targetIn(fleet, context.view, request);
    audit?.record({
      caller: callerOf(context.client),
      ...describe(request, target),
      delivery: "not-sent",
      durationMs: clock.now() - arrivedAt,
      ...endOf(exchange, target, answer),
    });
  });
}

/** What a request asks for, in the server's own names as far as they are known. */
export const describeRequest = (fleet: Fleet, view: View, request: Request) =>
  describe(request, targetIn(fleet, view, request));

function describe({ method }: Request, { server, tool }: Target): Pick<AuditEntry, "action" | "server" | "tool"> {
  const redact = server?.defaultPool.context.redact ?? String;
  return { action: redact(method), server: server?.name, tool: tool && redact(tool) };
}

/** It looks in the whole fleet, since a token's view lacks the servers that it is not granted. */
function targetIn(fleet: Fleet, view: View, { method, params }: Request): Target {
  const given = targetOf(method, params);
  if (view.name !== undefined) return { server: view.servers[0], tool: given };
  const shown = (fleet.settings.toolSearch && carriedTool(given, params)) || given;
  const server = fleet.servers.findLast(({ name }) => shown?.startsWith(namePrefix(name)));
  return { server, tool: server ? shown?.slice(namePrefix(server.name).length) : shown };
}

const carriedTool = (via: string | undefined, params: Body) =>
  via === CALL || via === CALL_READ_ONLY ? decodeString(params.arguments().get("name")) : undefined;

function endOf(
  exchange: Exchange,
  target: Target,
  answer: ResponseBody | undefined,
): Pick<AuditEntry, "outcome" | "reason" | "delivery"> {
  if (!answer) return { outcome: "cancelled" };
  if (answer === OVERLOADED) return { outcome: "refused", reason: "overloaded" };
  if (exchange.failure) return { outcome: "refused", reason: exchange.failure.cause.kind };
  const isError = !answer.result || answer.result.fields.get("isError") === "true";
  if (!isError && isInputRequired(answer.result)) return { outcome: "input-required" };
  if (!isError) return { outcome: "ok", delivery: "answered" };
  if (answer.result && !target.server && target.tool === SEARCH) return { outcome: "error", delivery: "answered" };
  return { outcome: "refused", reason: whyRefused(exchange, target) };
}

/** The client is told only that the tool is unknown. The audit log has the real reason. */
function whyRefused({ request, context: { view, client } }: Exchange, { server, tool = "" }: Target): string {
  if (!server) return "unknown";
  const { grant } = view;
  const { catalog } = grant?.canSee(server.name) === false ? server.defaultPool : server.poolSeenBy(client);
  if (request.method !== "tools/call") return grant?.canRead(server.name) === false ? "not-granted" : "unknown";
  const allowed = grant?.allowsTool(server.name, tool);
  if (allowed === false) return "not-granted";
  if (!catalog.allowsTool(tool)) return "hidden";
  if (catalog.unapprovedTool(tool)) return "unapproved";
  const listed = catalog.tool(tool);
  if (!listed) return "unknown";
  return allowed === "if read-only" && !listed.readOnly ? "not-granted" : "invalid";
}
