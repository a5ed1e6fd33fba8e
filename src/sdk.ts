// mcp-upkeep/sdk
export { type SupervisedTransport, supervisedTransport } from "./library/transport.ts";
