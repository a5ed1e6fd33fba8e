import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configFile, runUpkeep, spawnUpkeep, startUpkeep, TOKEN } from "../support/upkeep.ts";

const EMPTY = { mcpServers: {} };
const everything = { command: "node", args: ["node_modules/@modelcontextprotocol/server-everything/dist/index.js"] };

async function connect(url: string, headers: Record<string, string>): Promise<Client> {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  onTestFinished(() => client.close());
  return client;
}

/** Resolves once the call is running. */
function startLongCall(client: Client, seconds: number): Promise<{ result: Promise<unknown> }> {
  return new Promise((resolve) => {
    const call = { name: "trigger-long-running-operation", arguments: { duration: seconds, steps: seconds * 10 } };
    const result = client.callTool(call, undefined, { onprogress: () => resolve({ result }) }).catch((error) => error);
  });
}

test("the printed snippet reaches the example's servers, and the token is never printed", async () => {
  needsPosix("signals");
  const upkeep = await startUpkeep("examples/mcp.json", { env: { UPKEEP_TOKEN: undefined } });
  const token = readFileSync(join(upkeep.home, "token"), "utf8").trim();
  const snippet = /^\{.*^\}/ms.exec(upkeep.output.stdout)?.[0] ?? "";
  const { url, headers } = JSON.parse(snippet.replace(/\$\{UPKEEP_TOKEN\}/, token)).mcpServers.upkeep;
  const client = await connect(url, headers);
  await expect
    .poll(async () => (await client.listTools()).tools.map(({ name }) => name))
    .toEqual(expect.arrayContaining(["everything__echo", "files__read_file", "memory__read_graph"]));
  expect((await upkeep.cli("status", "--url", url)).stdout).toMatch(/^memory +ready/m);

  upkeep.child.kill("SIGINT");
  const { code, stdout, stderr } = await upkeep.exited;
  expect(code).toBe(0);
  expect(stdout + stderr).not.toContain(token);
  expect(readdirSync(join(upkeep.home, "run"))).toEqual([]);
});

test("a signal lets a running call finish", async () => {
  needsPosix("signals");
  const upkeep = await startUpkeep({ mcpServers: { s: everything } });
  const { result } = await startLongCall(await connect(`${upkeep.url}/mcp/s`, upkeep.headers), 1);
  upkeep.child.kill("SIGTERM");
  expect(await result).toMatchObject({ content: [{ text: expect.stringContaining("completed") }] });
  expect((await upkeep.exited).code).toBe(0);
});

test("it is unready while it drains, and a second signal ends the wait", async () => {
  needsPosix("signals");
  const upkeep = await startUpkeep({ mcpServers: { s: { ...everything, drainTimeout: "5m" } } });
  await startLongCall(await connect(`${upkeep.url}/mcp/s`, upkeep.headers), 100);
  upkeep.child.kill("SIGTERM");
  await expect.poll(async () => (await fetch(`${upkeep.url}/readyz`)).status).toBe(503);
  expect((await fetch(`${upkeep.url}/healthz`)).status).toBe(200);
  await expect.poll(() => upkeep.child.kill("SIGTERM")).toBe(false);
  expect((await upkeep.exited).code).toBe(0);
});

test("--stdio answers on stdout and exits with its client, even with stderr closed", async () => {
  const upkeep = spawnUpkeep(["serve", "--stdio", "--config", configFile({ mcpServers: { broken: {} } })]);
  upkeep.child.stderr.destroy();
  upkeep.child.stdin.end('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
  const { code, stdout } = await upkeep.exited;
  expect({ code, answer: JSON.parse(stdout) }).toMatchObject({ code: 0, answer: { id: 1 } });
});

test("what keeps it from starting is said plainly", async () => {
  const { port } = new URL((await startUpkeep(EMPTY)).url);
  const config = ["--config", configFile(EMPTY)];
  const cases: [string[], RegExp][] = [
    [[...config, "--port", port], /Port \d+ on 127\.0\.0\.1 is already in use/],
    [[...config, "--port", "70000"], /from 0 to 65535/],
    [[...config, "--no-auth", "--host", "0.0.0.0"], /only on loopback/],
    [["--config", configFile({ ...EMPTY, listWait: "soon" })], /config\.json:3: listWait must be a duration/],
    [[], /There is no config at .*--config FILE/s],
  ];
  for (const [args, message] of cases) {
    expect(await runUpkeep(["serve", ...args])).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
  }
});

test("a home that can't be written costs only the control socket", async () => {
  const home = join(scratchFolder(), "file");
  writeFileSync(home, "");
  const upkeep = await startUpkeep(EMPTY, { home, args: ["--log-format", "json"] });
  expect((await upkeep.api("/servers")).status).toBe(200);
  expect(upkeep.output.stderr).toMatch(/"level":"warn".*No control socket/);
  expect(upkeep.output.stderr).not.toContain(TOKEN);
});
