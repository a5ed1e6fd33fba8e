import type { AdminToken } from "../auth/admin-token.ts";

/** What `serve` prints once it listens: the endpoint and a client's entry for it. Never the token itself. */
export function welcome(url: string, token: AdminToken | undefined): string {
  const headers = token && { Authorization: `Bearer \${UPKEEP_TOKEN}` };
  const snippet = JSON.stringify({ mcpServers: { upkeep: { type: "http", url: `${url}/mcp`, headers } } }, null, 2);
  return [
    `upkeep is serving MCP at ${url}/mcp (one server alone: ${url}/mcp/NAME)`,
    `Add this to your client's config:`,
    snippet,
    ...(token ? [tokenAdvice(token)] : []),
    "",
  ].join("\n\n");
}

function tokenAdvice({ file }: AdminToken): string {
  const otherwise = `If the client doesn't expand \${…}, put the token in its place.`;
  if (file === undefined) return `Start the client with the same UPKEEP_TOKEN as upkeep has. ${otherwise}`;
  const line =
    process.platform === "win32"
      ? `$env:UPKEEP_TOKEN = Get-Content '${file.replaceAll("'", "''")}'`
      : `export UPKEEP_TOKEN="$(cat '${file.replaceAll("'", "'\\''")}')"`;
  return `Start the client with the token in its environment:\n  ${line}\n${otherwise}`;
}
