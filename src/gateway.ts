// mcp-upkeep/gateway
export { type RunningGateway, type ServeOptions, serve } from "./library/serve.ts";
