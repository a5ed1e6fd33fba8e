// The shapes that the library promises to its users.
import type {
  CreateMessageRequestParams,
  CreateMessageResult,
  CreateMessageResultWithTools,
  ElicitRequestParams,
  ElicitResult,
  Implementation,
  Progress,
  Root,
  ServerCapabilities,
} from "@modelcontextprotocol/client";
import type { Logger } from "../base/logger.ts";
import type { ServerConfig } from "../config/input.ts";
import type { ServerStatus } from "../supervisor/status.ts";

/** One entry of `mcpServers`, and optionally its name in status and errors. Default: `"server"`. */
export type NamedServerConfig = ServerConfig & { name?: string };

export interface HandlerContext {
  /** The name of the server that asks. */
  readonly server: string;
  /** Aborted when the answer is no longer needed, as when the server has died. */
  readonly signal: AbortSignal;
}

type Handler<Params, Result> = (params: Params, context: HandlerContext) => Result | Promise<Result>;

/** Handlers answer a server's requests, in either era. If one throws, the server gets an error. */
export interface Handlers {
  elicitation?: Handler<ElicitRequestParams, ElicitResult>;
  sampling?: Handler<CreateMessageRequestParams, CreateMessageResult | CreateMessageResultWithTools>;
  roots?: (context: HandlerContext) => readonly Root[] | Promise<readonly Root[]>;
}

export interface UpkeepOptions {
  handlers?: Handlers;
  /** How servers see this program. Default: upkeep's own name and version. */
  clientInfo?: Implementation;
  /** Such as `console`. Default: nothing is logged. */
  logger?: Logger;
}

export interface CallOptions {
  /** Cancels the call upstream, and rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Milliseconds, in place of `callTimeout`: progress renews it. It covers the wait for the server too. */
  timeout?: number;
  onProgress?: (progress: Progress) => unknown;
  /** Sent as the request's `_meta`. The progress token and the protocol's own members stay upkeep's. */
  _meta?: object;
}

export type WaitOptions = Pick<CallOptions, "signal">;

export interface ServerNotification {
  readonly server: string;
  readonly method: string;
  readonly params: Readonly<Record<string, unknown>>;
}

export interface Events {
  /** A state has changed, or there is a new cause. */
  status: ServerStatus;
  /** A log message, a change to a listing, or any other notification from a server. */
  notification: ServerNotification;
}

/** What a server reported about itself in its handshake. */
export interface ServerInfo {
  serverInfo: Implementation | undefined;
  capabilities: ServerCapabilities;
  instructions: string | undefined;
}

export interface LogLine {
  /** ISO 8601. */
  at: string;
  /** `"noise"` is output that was skipped for not being JSON-RPC. */
  source: "stderr" | "noise" | "upkeep";
  text: string;
}
