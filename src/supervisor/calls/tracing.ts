// Spans by OpenTelemetry's semantic conventions for MCP. Until an SDK has registered itself, a call pays for one
// property read, and @opentelemetry/api is not even loaded.
import { createRequire } from "node:module";
import type * as OpenTelemetry from "@opentelemetry/api";
import { oneLine } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import type { Body } from "../../protocol/body.ts";
import type { Fields } from "../../protocol/fields.ts";
import { decodeString, encode, type Json, textOf } from "../../protocol/json.ts";
import { type Request, type ResponseBody, readError } from "../../protocol/message.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Call, CallTrace } from "./call.ts";
import { knownMethod, listedName, withoutCredentials } from "./labels.ts";

type Api = typeof OpenTelemetry;

/** Where every copy of the API, of any 1.x version, looks for the SDK. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");
const globals = globalThis as { [REGISTRY]?: { trace?: unknown } };

const MAX_NAME = 128;
const FROM_META: OpenTelemetry.TextMapGetter<Fields> = {
  keys: (meta) => meta.keys(),
  get: (meta, key) => decodeString(meta.get(key)),
};

let loaded: Api | "missing" | undefined;

export const hasTracingSdk = (): boolean => globals[REGISTRY]?.trace !== undefined;

/** Starts a call's spans, if anybody records them, and puts their context into its `_meta`. */
export function traceCall(call: Call, context: PoolContext): CallTrace | undefined {
  if (!hasTracingSdk()) return undefined;
  loaded ??= loadApi(context);
  return loaded === "missing" ? undefined : new Spans(loaded, call, context);
}

/** It loads synchronously, since `import()` would miss the first calls and lose their ambient context. */
function loadApi({ runtime }: PoolContext): Api | "missing" {
  try {
    return createRequire(import.meta.url)("@opentelemetry/api");
  } catch {
    runtime.logger.warn("No spans are made: @opentelemetry/api can't be loaded", {
      hint: "If this program is bundled, keep mcp-upkeep external.",
    });
    return "missing";
  }
}

/** A client span for the call to the server, over all its waits and sends; in the gateway, within a server span. */
class Spans implements CallTrace {
  readonly #api: Api;
  readonly #context: PoolContext;
  readonly #wasListed: boolean;
  readonly #client: OpenTelemetry.Span;
  readonly #server: OpenTelemetry.Span | undefined;

  constructor(api: Api, call: Call, context: PoolContext) {
    const { context: otelContext, propagation, trace, SpanKind, ROOT_CONTEXT } = api;
    const { received, caller } = call.request;
    const tracer = trace.getTracer("mcp-upkeep", VERSION);
    this.#api = api;
    this.#context = context;
    this.#wasListed = listedName(call.request, context.catalog) !== undefined;
    // In the gateway the ambient context is the transport's, which may carry many clients' requests.
    let parent = propagation.extract(received ? ROOT_CONTEXT : otelContext.active(), call.params.meta, FROM_META);
    if (received) {
      const { name, attributes } = this.#describe(call, received.params);
      const transport = trace.getSpanContext(otelContext.active());
      attributes["jsonrpc.request.id"] = this.#shown(idOf(received));
      attributes["mcp.protocol.version"] = this.#shown(caller.client.profile.protocolVersion);
      const links = transport ? [{ context: transport }] : [];
      this.#server = tracer.startSpan(name, { kind: SpanKind.SERVER, attributes, links }, parent);
      parent = trace.setSpan(parent, this.#server);
    }
    const { name, attributes } = this.#describe(call, call.params);
    this.#client = tracer.startSpan(
      name,
      { kind: SpanKind.CLIENT, attributes: { ...attributes, ...this.#network() } },
      parent,
    );
    const carried: Record<string, Json> = {};
    propagation.inject(trace.setSpan(parent, this.#client), carried, {
      set(carrier, key, value) {
        carrier[key] = encode(value);
      },
    });
    call.params = call.params.withMeta(carried);
  }

  sent(id: number | undefined, protocolVersion: string | undefined): void {
    this.#client.setAttributes({ "jsonrpc.request.id": id?.toString(), "mcp.protocol.version": protocolVersion });
  }

  end(call: Call, answer: ResponseBody | undefined, cause: Cause | undefined): void {
    const error = answer?.error && readError(answer.error);
    const code = error?.code?.toString();
    const message = error ? this.#shown(error.message, 400) : cause?.message;
    const types = { ok: undefined, error: error ? (code ?? "_OTHER") : "tool_error", failed: cause?.kind };
    const type = call.outcome === "cancelled" ? "cancelled" : types[call.outcome];
    // A call may arrive before the first listing.
    if (!this.#wasListed) this.#client.updateName(this.#describe(call, call.params).name);
    for (const span of this.#server ? [this.#client, this.#server] : [this.#client]) {
      span.setAttributes({
        "error.type": type,
        "rpc.response.status_code": code,
        "upkeep.delivery": cause && call.history.delivery,
        "upkeep.saved_by": answer && call.savedBy,
      });
      if (type) span.setStatus({ code: this.#api.SpanStatusCode.ERROR, message });
      span.end();
    }
  }

  /** Backends group spans by name, so a target that the server does not list is only an attribute. */
  #describe(call: Call, params: Body): { name: string; attributes: OpenTelemetry.Attributes } {
    const method = knownMethod(call.request);
    const target = this.#shown(params.name);
    const attributes: OpenTelemetry.Attributes = { "mcp.method.name": method, "upkeep.server": this.#context.name };
    if (method === "tools/call") {
      attributes["gen_ai.operation.name"] = "execute_tool";
      attributes["gen_ai.tool.name"] = target;
    }
    if (method === "prompts/get") attributes["gen_ai.prompt.name"] = target;
    if (method === "resources/read")
      attributes["mcp.resource.uri"] = this.#shown(withoutCredentials(call.params.string("uri") ?? ""), 400);
    return { name: listedName(call.request, this.#context.catalog) ? `${method} ${target}` : method, attributes };
  }

  #network(): OpenTelemetry.Attributes {
    const { launch } = this.#context;
    if (launch.kind !== "url") return launch.kind === "command" ? { "network.transport": "pipe" } : {};
    const { hostname, port, protocol } = new URL(launch.url);
    return {
      "network.transport": "tcp",
      "network.protocol.name": "http",
      "server.address": this.#shown(hostname),
      "server.port": Number(port) || (protocol === "https:" ? 443 : 80),
    };
  }

  #shown(text: string | undefined, maxLength = MAX_NAME): string | undefined {
    return text && oneLine(this.#context.redact(text), maxLength);
  }
}

const idOf = ({ id }: Request) => decodeString(id) ?? textOf(id);
