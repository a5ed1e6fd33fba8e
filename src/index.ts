/// <reference lib="esnext.disposable" preserve="true" />
// mcp-upkeep. Whatever is exported here is promised to users: test/library/exports.test.ts pins it.
export type { CallToolResult, Tool } from "@modelcontextprotocol/client";
export type { Logger } from "./base/logger.ts";
export type { FleetConfig, ServerConfig } from "./config/input.ts";
export { ServerError, UpkeepError } from "./library/errors.ts";
export { Fleet } from "./library/fleet.ts";
export type { SupervisedServer } from "./library/server.ts";
export { supervise } from "./library/supervise.ts";
export type { CallOptions, Handlers, LogLine, ServerInfo, ServerNotification, UpkeepOptions } from "./library/types.ts";
export type { Cause, Delivery, Failure } from "./lifecycle/cause.ts";
export type { ServerStatus } from "./supervisor/status.ts";
