import { readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startUpkeep } from "../support/upkeep.ts";

const reference = (name, ...args) => ({
  command: process.execPath,
  args: [createRequire(import.meta.url).resolve(`@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

test("an SDK client's next call is answered after a reference server is killed", async () => {
  needsPosix("signals");
  const folder = realpathSync(scratchFolder());
  const path = join(folder, "note.txt");
  const mcpServers = { everything: reference("everything", "stdio"), files: reference("filesystem", folder) };
  const { url, headers, reaches, status } = await startUpkeep({ mcpServers });
  const client = new Client({ name: "test", version: "1.0.0" });
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers } }));
  onTestFinished(() => client.close());

  await client.callTool({ name: "files__write_file", arguments: { path, content: "still here" } });
  expect(readFileSync(path, "utf8")).toBe("still here");

  const calls = {
    everything: { name: "everything__echo", arguments: { message: "still here" } },
    files: { name: "files__read_text_file", arguments: { path } },
  };
  for (const [name, call] of Object.entries(calls)) {
    const { pid } = await reaches(name, "ready");
    const before = await client.callTool(call);
    expect(before.content).toMatchObject([{ text: expect.stringContaining("still here") }]);

    process.kill(pid, "SIGKILL");
    expect(await client.callTool(call)).toEqual({
      ...before,
      content: [...before.content, { type: "text", text: expect.stringContaining("has restarted") }],
      _meta: { "upkeep/restarted": expect.objectContaining({ server: name }) },
    });
    const after = await status(name);
    expect(after).toMatchObject({ state: "ready", restarts: 1, cause: { kind: "exited", signal: "SIGKILL" } });
    expect(after.pid).not.toBe(pid);
  }
});
