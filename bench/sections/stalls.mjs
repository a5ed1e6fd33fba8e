import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { SHAPES } from "../fixtures/shapes.mjs";
import { atMost } from "../report.mjs";
import { eventually, stop } from "../support/processes.mjs";
import { allReady, spawnUpkeep, statuses, UPKEEP_BIN } from "../support/upkeep.mjs";

const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));
const extreme = (entries) => ({ command: process.execPath, args: [fixture("extreme-server.mjs"), String(entries)] });
const TARGET_MS = 100;
/** Just under the default `maxMessageSize`. */
const LARGEST = 63 * 2 ** 20;
const SECRET = "hunter2-hunter2";

/** A legacy session. `params` may be JSON text, and answers stay text. */
async function openSession({ port, headers: own }, path = "/mcp", token = undefined) {
  const headers = { ...own, "content-type": "application/json", accept: "application/json", connection: "close" };
  if (token) headers.authorization = `Bearer ${token}`;
  const post = async (body) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method: "POST", headers, body });
    headers["mcp-session-id"] ??= response.headers.get("mcp-session-id");
    return response.text();
  };
  const request = (method, params, id = 1) =>
    `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${typeof params === "string" ? params : JSON.stringify(params)}}`;
  const ask = async (method, params = {}, expected = '"result"') => {
    const answer = await post(request(method, params));
    if (!answer.slice(0, 200).includes(expected)) throw new Error(`${method} got ${answer.slice(0, 300)}`);
    return answer;
  };
  await ask("initialize", { protocolVersion: "2025-03-26", capabilities: {}, clientInfo: { name: "b", version: "1" } });
  return { post, request, ask, call: (name, args, expected) => ask("tools/call", { name, arguments: args }, expected) };
}

/** Runs upkeep, and passes `work` a function that notes the longest stall during one step. */
async function withProbe(config, rows, work) {
  const nodeArgs = [...(process.env.BENCH_NODE_ARGS?.split(" ") ?? []), "--import", fixture("stall-probe.mjs")];
  const upkeep = await spawnUpkeep(config, { nodeArgs });
  const longestStall = async () => {
    let text = "";
    const collect = (chunk) => (text += chunk);
    upkeep.child.stderr.on("data", collect);
    upkeep.child.kill("SIGUSR2");
    await eventually(() => /longest stall: .*\n/.test(text), 60_000);
    upkeep.child.stderr.off("data", collect);
    return Number(/longest stall: (.*)/.exec(text)[1]);
  };
  await allReady(upkeep, 60_000);
  await longestStall();
  await work(upkeep, async (name, step) => {
    await step();
    rows[name] = { ms: await longestStall() };
  });
  await stop(upkeep.child);
}

async function messages(upkeep, measure) {
  const { call, ask, post, request } = await openSession(upkeep);
  for (const [shape, make] of Object.entries(SHAPES)) {
    const params = `{"name":"s__ignore","arguments":{"value":${make(LARGEST)}}}`;
    await measure(`63 MB request: ${shape}`, () => ask("tools/call", params));
    await measure(`63 MB result: ${shape}`, () => call("s__shaped", { shape, bytes: LARGEST }));
  }
  await measure("16 MB result: numbers", () => call("s__shaped", { shape: "numbers", bytes: LARGEST / 4 }));
  await measure("63 MB error: nesting", () => call("s__failing", { shape: "nesting", bytes: LARGEST }, '"error"'));
  await measure("1,000,000 links in a result", () => call("s__links", { count: 1e6 }));
  const params = `{"name":"s__ignore","arguments":{"value":${SHAPES.numbers(LARGEST / 1_010)}}}`;
  const batch = Array.from({ length: 1_000 }, (_, id) => request("tools/call", params, id));
  await measure("63 MB batch of 1,000 calls", () => post(`[${batch}]`));
  const dense = `{"name":"s__ignore","arguments":{"value":${SHAPES.numbers(LARGEST)}}}`;
  const indirect = `{"name":"call_tool","arguments":${dense}}`;
  await measure("63 MB through call_tool: numbers", () => ask("tools/call", indirect));
  const flood = (stream, text, bytes) => () => call("s__flood", { stream, text, bytes });
  await measure("16 MB of secrets on stderr", flood("stderr", `${SECRET}\n`, 16e6));
  await measure("2 MB of short lines on stdout", flood("stdout", "x\n", 2e6));
  await measure("63 MB line of secrets on stdout", flood("stdout", SECRET, LARGEST));
}

async function catalogs(upkeep, measure) {
  const { port, headers, home } = upkeep;
  const api = (path, init) => fetch(`http://127.0.0.1:${port}${path}`, { headers, ...init }).then((got) => got.text());
  const [merged, single] = [await openSession(upkeep), await openSession(upkeep, "/mcp/s")];
  const env = { UPKEEP_HOME: home };
  const token = execFileSync(process.execPath, [UPKEEP_BIN, "token", "create", "t", "--allow", "s:tool_*"], {
    env,
    stdio: "pipe",
  });
  const search = (session) => () => session.call("search_tools", { query: "create issues in a table" });
  const heldBack = (count) =>
    eventually(async () => ((await statuses(upkeep))[0].catalog.held?.length ?? 0) === count, 60_000);
  await measure("10,000 tools: listed", () => single.ask("tools/list"));
  await measure("10,000 tools: first search", search(merged));
  await measure("10,000 tools: later search", search(merged));
  await measure("10,000 tools: a token's search", search(await openSession(upkeep, "/mcp", String(token).trim())));
  await measure("10,000 tools: API and metrics", () =>
    Promise.all(["/api/servers/s/tools", "/metrics"].map((path) => api(path))),
  );
  await measure("10,000 pinned tools: changed", () => single.call("change", {}).then(() => heldBack(10_000)));
  let digest;
  await measure("10,000 pinned tools: reviewed", async () => {
    ({ digest } = JSON.parse(await api("/api/servers/s/pending")));
  });
  const approval = { method: "POST", body: JSON.stringify({ digest }) };
  await measure("10,000 pinned tools: approved", () => api("/api/servers/s/approve", approval).then(() => heldBack(0)));
  await measure("10,000 resources: listed", () => merged.ask("resources/list"));
  const read = (bytes) => () => merged.ask("resources/read", { uri: `x://${"a".repeat(bytes)}` });
  await measure("10,000 templates: 8 KB URI", read(8_000));
  await measure("10,000 templates: 100 KB URI", read(100_000));
}

async function mergedListing(upkeep, measure) {
  const { ask } = await openSession(upkeep);
  await measure("10,000 tools: merged", () => ask("tools/list"));
}

/** An HTTP server whose every result is 63 MB, in a few kilobytes of gzip. */
async function compressingServer() {
  const result = `{"content":[],"structuredContent":{"value":${SHAPES.numbers(LARGEST)}}}`;
  const hello = { protocolVersion: "2025-03-26", capabilities: {}, serverInfo: { name: "z", version: "1" } };
  const server = createServer(async (request, response) => {
    const { id, method } = JSON.parse(Buffer.concat(await request.toArray()).toString() || "{}");
    if (id === undefined) return response.writeHead(request.method === "POST" ? 202 : 405).end();
    const given = method === "tools/call" ? result : JSON.stringify({ ...hello, tools: [] });
    response.writeHead(200, { "content-type": "application/json", "content-encoding": "gzip" });
    response.end(gzipSync(`{"jsonrpc":"2.0","id":${id},"result":${given}}`));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

export async function* stalls() {
  const rows = {};
  await withProbe({ toolSearch: true, mcpServers: { s: { ...extreme(0), env: { API_KEY: SECRET } } } }, rows, messages);
  const server = await compressingServer();
  await withProbe(
    { mcpServers: { z: { url: `http://127.0.0.1:${server.address().port}` } } },
    rows,
    async (upkeep, measure) => {
      const { call } = await openSession(upkeep, "/mcp/z");
      await measure("63 MB result in gzip: numbers", () => call("any", {}));
    },
  );
  server.close().closeAllConnections();
  await withProbe({ mcpServers: { s: extreme(10_000) } }, rows, mergedListing);
  await withProbe({ toolSearch: true, mcpServers: { s: { ...extreme(10_000), pin: true } } }, rows, catalogs);
  yield {
    title: "The longest stall of the event loop, under the largest inputs",
    columns: { ms: "ms" },
    rows,
    targets: [atMost("the longest of all", Math.max(...Object.values(rows).map(({ ms }) => ms)), TARGET_MS)],
  };
}
