// What the soak runs, and the limits that it holds upkeep to.
import { fileURLToPath } from "node:url";

export const SERVER_SCRIPT = fileURLToPath(new URL("server/main.mjs", import.meta.url));

/** No fault is injected into the `steady` server, so a failure of its calls has leaked from another server. */
export const SERVERS = [
  { name: "legacy", era: "legacy" },
  { name: "modern", era: "modern", helper: true },
  { name: "legacy-pair", era: "legacy", instances: 2, helper: true },
  { name: "modern-pair", era: "modern", instances: 2 },
  { name: "legacy-http", era: "legacy", http: true },
  { name: "modern-http", era: "modern", http: true },
  { name: "steady", era: "legacy", steady: true },
];
export const CLIENTS_A_SERVER = 8;

/** The timeouts are short, so that a freeze is detected within seconds. */
const SHORT_TIMEOUTS = {
  startTimeout: "3s",
  callTimeout: "1s",
  waitTimeout: "3s",
  closeTimeout: "500ms",
  probeInterval: "250ms",
  probeTimeout: "250ms",
  probeMisses: 2,
  backoff: { initial: "20ms", max: "200ms" },
  stableAfter: "200ms",
  parkedInterval: "500ms",
};

export const LIMITS = {
  /** Three times what the settings above allow: `waitTimeout` and two sends. */
  hungMs: 15_000,
  stallMs: 2000,
  bufferedMb: 64,
  growthMb: 4,
  recoveryMs: 15_000,
};

export function configFor(servers, journals) {
  const entry = (server) => ({
    ...(server.http
      ? { url: `http://127.0.0.1:${server.port}/mcp` }
      : { command: process.execPath, args: argumentsFor(server, journals), instances: server.instances }),
    ...(server.steady ? {} : SHORT_TIMEOUTS),
  });
  return {
    maxBufferedSize: LIMITS.bufferedMb * 2 ** 20,
    mcpServers: Object.fromEntries(servers.map((server) => [server.name, entry(server)])),
  };
}

export const argumentsFor = (server, journals) => [SERVER_SCRIPT, journals, JSON.stringify(server)];
