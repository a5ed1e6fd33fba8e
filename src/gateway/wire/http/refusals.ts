// Audit entries for the HTTP requests that are turned away before any of their messages is served.
import { type IncomingMessage, type OutgoingHttpHeader, type OutgoingHttpHeaders, ServerResponse } from "node:http";
import { percentDecoded } from "../../../config/variables/secrets.ts";
import type { AuditEntry } from "../../../supervisor/audit.ts";
import type { Fleet } from "../../../supervisor/fleet.ts";
import type { Runtime } from "../../../supervisor/runtime.ts";

type Details = Partial<Pick<AuditEntry, "caller" | "action" | "server" | "tool">>;
type Head = OutgoingHttpHeaders | OutgoingHttpHeader[];

export const REASONS: Readonly<Record<number, string>> = {
  400: "invalid",
  401: "unauthorized",
  403: "forbidden",
  404: "unknown",
  413: "too-large",
  429: "rate-limited",
  503: "unavailable",
};
const ALWAYS_RECORDED = [401, 403, 429];
const SERVER_IN_PATH = /^\/(?:mcp|sse|api\/servers)\/([^/]+)/;

const described = new WeakMap<ServerResponse, readonly Details[]>();

/** Says who is being refused, and what. Each item gets a line, whatever the status is. */
export function describeRefusal(response: ServerResponse, items: readonly Details[]): void {
  described.set(response, items);
}

/**
 * A class of responses that are recorded if they turn out to be refusals. It goes by the status, so that none can be
 * overlooked, and so that a call which is served needs no listener.
 */
export function auditedResponses({ runtime }: Fleet): typeof ServerResponse {
  return class<Request extends IncomingMessage> extends ServerResponse<Request> {
    readonly #arrivedAt = runtime.audit && runtime.clock.now();

    override writeHead(status: number, messageOrHead?: Head | string, head?: Head): this {
      if (status >= 400 && this.#arrivedAt !== undefined) recordAtClose(runtime, this, this.#arrivedAt);
      return typeof messageOrHead === "string"
        ? super.writeHead(status, messageOrHead, head)
        : super.writeHead(status, messageOrHead ?? head);
    }
  };
}

/** A refusal may still be described after it has been written. */
function recordAtClose(runtime: Runtime, response: ServerResponse, arrivedAt: number): void {
  // A closed socket has no address.
  const address = response.req.socket.remoteAddress;
  response.on("close", () => {
    const { statusCode: status, req: request } = response;
    const [path = ""] = (request.url ?? "").split("?", 1);
    const server = SERVER_IN_PATH.exec(path)?.[1];
    for (const details of described.get(response) ?? (ALWAYS_RECORDED.includes(status) ? [{}] : []))
      runtime.audit?.record({
        action: `${request.method} ${path}`,
        server: server && percentDecoded(server),
        ...details,
        outcome: "refused",
        reason: REASONS[status] ?? "invalid",
        delivery: "not-sent",
        durationMs: runtime.clock.now() - arrivedAt,
        status,
        address,
      });
  });
}
