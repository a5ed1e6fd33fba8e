import type { AdminToken } from "../auth/admin-token.ts";
import type { ServerSpec } from "../config/settings.ts";
import type { Listener } from "../host/http/listen.ts";

export const DEFAULT_ENDPOINT = "http://127.0.0.1:8737/mcp";

/** The server of examples/mcp.json that is there to be crashed. */
const DEMO_SERVER = "crash-me";

const TOUR = `See a failure explained and recovered from, in under a minute:
  1. Open that link, and choose ${DEMO_SERVER}.
  2. Under Tools, choose crash, then Run.
  3. Watch the cause appear, the attempts count down, and the server come back by itself.`;

/** What `serve` prints once it listens: the endpoint, a client's entry for it and the dashboard. Never the token. */
export function welcome(listener: Listener, token: AdminToken | undefined, servers: readonly ServerSpec[]): string {
  const { url } = listener;
  const headers = token && { Authorization: `Bearer \${UPKEEP_TOKEN}` };
  const snippet = JSON.stringify({ mcpServers: { upkeep: { type: "http", url: `${url}/mcp`, headers } } }, null, 2);
  const flags = [`${url}/mcp` === DEFAULT_ENDPOINT ? "" : ` --url ${url}/mcp`, token ? "" : " --no-auth"];
  return [
    `upkeep is serving MCP at ${url}/mcp (one server alone: ${url}/mcp/NAME)`,
    `Add this to your client's config:`,
    snippet,
    `For Codex, OpenCode or any client with a format of its own: upkeep config --client NAME${flags.join("")}`,
    ...(token ? [`${tokenAdvice(token.file)}\nIf the client doesn't expand \${…}, put the token in its place.`] : []),
    `Dashboard: ${listener.newSignInLink().url}\nThe link signs one browser in, within ten minutes. \`upkeep dashboard --url ${url}\` makes another.`,
    ...(servers.some(({ name }) => name === DEMO_SERVER) ? [TOUR] : []),
    "",
  ].join("\n\n");
}

/** `file` holds the token, unless that comes from UPKEEP_TOKEN. */
export function tokenAdvice(file: string | undefined): string {
  if (file === undefined) return "Start the client with the same UPKEEP_TOKEN as upkeep has.";
  const line =
    process.platform === "win32"
      ? `$env:UPKEEP_TOKEN = Get-Content '${file.replaceAll("'", "''")}'`
      : `export UPKEEP_TOKEN="$(cat '${file.replaceAll("'", "'\\''")}')"`;
  return `Start the client with the token in its environment:\n  ${line}`;
}
