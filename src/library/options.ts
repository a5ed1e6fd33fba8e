import type {
  CreateMessageRequestParams,
  CreateMessageResult,
  CreateMessageResultWithTools,
  ElicitRequestParams,
  ElicitResult,
  Implementation,
  Progress,
  Root,
} from "@modelcontextprotocol/client";
import type { Logger } from "../base/logger.ts";

export interface HandlerContext {
  /** The name of the server that asks. */
  readonly server: string;
  /** Aborted when the answer is no longer needed, as when the server has died. */
  readonly signal: AbortSignal;
}

type Handler<Params, Result> = (params: Params, context: HandlerContext) => Result | Promise<Result>;

/** They answer a server's questions, in either era. One that throws gives the server an error. */
export interface Handlers {
  elicitation?: Handler<ElicitRequestParams, ElicitResult>;
  sampling?: Handler<CreateMessageRequestParams, CreateMessageResult | CreateMessageResultWithTools>;
  roots?: (context: HandlerContext) => readonly Root[] | Promise<readonly Root[]>;
}

export interface Options {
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
  onProgress?: (progress: Progress) => void;
}

export interface ServerNotification {
  readonly server: string;
  readonly method: string;
  readonly params: Readonly<Record<string, unknown>>;
}
