// The intended differences between a direct connection and one through upkeep. Each is taken out of both runs before
// they are compared. docs/reliability.md lists them under the same names.

const SERVER_INFO = "io.modelcontextprotocol/serverInfo";
const CLIENT_INFO = "io.modelcontextprotocol/clientInfo";
const LISTED = { tools: "name", prompts: "name", resources: "uri", resourceTemplates: "uriTemplate" };

const isListing = ({ method }) => method?.endsWith("/list");
const isHandshake = ({ method }) => method === "initialize" || method === "notifications/initialized";

/** Each changes a run in place: `saw` is what the server received, and `got` what the client did. */
export const INTENDED = {
  Ids({ saw }) {
    for (const message of saw) {
      delete message.id;
      if (message.method === "tools/call") delete message.params._meta?.progressToken;
      if (message.params?._meta && Object.keys(message.params._meta).length === 0) delete message.params._meta;
      if (message.params && Object.keys(message.params).length === 0) delete message.params;
    }
  },

  Listings(run) {
    const kinds = new Set(["tools/list", ...run.saw.filter(isListing).map(({ method }) => method)]);
    run.saw = [...run.saw.filter((message) => !isListing(message)), { listed: [...kinds].sort() }];
    for (const result of Object.values(run.got))
      for (const [field, key] of Object.entries(LISTED))
        if (Array.isArray(result?.[field])) result[field].sort((a, b) => (a[key] < b[key] ? -1 : 1));
  },

  "Change notifications"(run) {
    run.saw = run.saw.filter(({ method }) => method !== "subscriptions/listen");
    for (const kind of ["tools", "prompts", "resources"]) delete run.got.capabilities?.[kind]?.listChanged;
  },

  Probes(run) {
    run.saw = run.saw.filter(({ method }) => method !== "ping");
  },

  /** Only the handshake that the server accepted counts, but a legacy client's server must not see `server/discover`. */
  Handshakes(run, { client, server, shared }) {
    // SDK 2 starts one process just to learn its era, whose handshake may overlap that of the process which serves.
    const serving = run.saw.findLast(({ method }) => method === "tools/call")?.processNumber;
    run.saw = run.saw.filter(
      (message) => !isHandshake(message) || (serving ?? message.processNumber) === message.processNumber,
    );
    for (const message of run.saw) delete message.processNumber;
    const accepted = run.saw.findLastIndex(({ method }) => method === "initialize");
    const mayDiscover = client.era === "modern";
    run.saw = run.saw.filter(
      (message, index) =>
        !(isHandshake(message) && index < accepted) && !(mayDiscover && message.method === "server/discover"),
    );
    if (!shared) return;
    if (client.era === "modern" && server.speaksModern) run.saw = run.saw.filter((message) => !isHandshake(message));
    for (const { params } of run.saw) {
      delete params?.clientInfo;
      delete params?._meta?.[CLIENT_INFO];
    }
  },

  /** A modern client stays modern behind upkeep, where directly it falls back to a legacy server's era. */
  Eras(run, { client, server }) {
    if (client.era !== "modern" || server.speaksModern) return;
    const { got } = run;
    run.saw = run.saw.filter(({ method }) => method !== "notifications/roots/list_changed");
    delete got.capabilities?.tasks;
    for (const result of Object.values(got)) {
      for (const member of ["ttlMs", "cacheScope"]) delete result?.[member];
      delete result?._meta?.[SERVER_INFO];
      if (result?._meta && Object.keys(result._meta).length === 0) delete result._meta;
      for (const tool of Array.isArray(result?.tools) ? result.tools : []) delete tool.execution;
    }
  },
};

export function withoutIntended(run, circumstances) {
  const copy = structuredClone(run);
  for (const remove of Object.values(INTENDED)) remove(copy, circumstances);
  return copy;
}
