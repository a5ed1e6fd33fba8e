// Runs the entry of docs/guides/sandbox.md, with this machine's folders in place of the example's.
import { randomUUID } from "node:crypto";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { configFile, startUpkeep } from "../support/upkeep.ts";
import { pathTo, read, run } from "./support.ts";

beforeAll(() => {
  const { status, output } = run("bwrap", "bubblewrap", ["--unshare-all", "--ro-bind", "/", "/", "true"]);
  if (status !== 0) throw new Error(`bubblewrap needs user namespaces: ${output}`);
});

async function startSandboxed() {
  const [code, data, marker] = [scratchFolder(), scratchFolder(), randomUUID()];
  cpSync(pathTo("test/deploy/untrusted-server.mjs"), join(code, "index.mjs"));
  const { notes } = JSON.parse(/```json\n([^`]*)/.exec(read("docs/guides/sandbox.md"))[1]).mcpServers;
  const options = notes.args
    .slice(0, notes.args.indexOf("--"))
    .map((arg) => ({ "/opt/notes": code, "/srv/notes": data })[arg] ?? arg);
  const args = [...options, "--ro-bind", process.execPath, "/node", "--", "/node", "/server/index.mjs", marker];
  const file = configFile({ mcpServers: { notes: { ...notes, args, env: { NOTES_KEY: "its own key" } } } });
  const upkeep = await startUpkeep(file);
  await upkeep.reaches("notes", "ready");
  const call = async (tool: string, args = {}) =>
    JSON.parse((await upkeep.cli("call", "notes", tool, JSON.stringify(args), "--json")).stdout);
  return { upkeep, call, file, data, marker };
}

function processesWith(marker: string) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const args = readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
      return args.includes(marker) ? [{ pid: Number(pid), program: args[0] }] : [];
    } catch {
      return [];
    }
  });
}

test("the server reaches its own folder and variables, and nothing else", async () => {
  const { upkeep, call, file, data } = await startSandboxed();
  const outside = { file, port: Number(new URL(upkeep.url).port), pid: upkeep.child.pid };
  expect((await call("reach", outside)).structuredContent).toEqual({
    ...{ file: false, process: false, network: false, ownCode: false },
    ...{ data: true, variables: [null, "its own key"] },
  });
  expect(readdirSync(data)).toEqual(["note"]);
});

test("the memory that is shown is the server's, not only bubblewrap's", async () => {
  const { upkeep } = await startSandboxed();
  await expect.poll(async () => (await upkeep.status("notes")).memoryBytes).toBeGreaterThan(5_000_000);
});

test("a crash keeps its cause, and ends what the server had let go", async () => {
  const { upkeep, call, marker } = await startSandboxed();
  const escaped = `${marker}-escaped`;
  await call("escape", { marker: escaped });
  await expect.poll(() => processesWith(escaped)).toHaveLength(1);
  await upkeep.cli("call", "notes", "crash");
  const { cause } = await upkeep.reaches("notes", "ready");
  expect(cause).toMatchObject({ kind: "exited", exitCode: 3, stderr: expect.stringContaining("Out of cheese") });
  expect(processesWith(escaped)).toEqual([]);
});

test("a stopped server is replaced", async () => {
  const { upkeep, marker } = await startSandboxed();
  const { pid } = processesWith(marker).find(({ program }) => program === "/node");
  process.kill(pid, "SIGSTOP");
  await expect
    .poll(() => upkeep.status("notes"), { timeout: 50_000, interval: 200 })
    .toMatchObject({ state: "ready", cause: { kind: "unresponsive" } });
  expect(processesWith(marker).map((each) => each.pid)).not.toContain(pid);
}, 60_000);

test.each(["SIGTERM", "SIGKILL"])("nothing is left after upkeep gets %s", async (signal) => {
  const { upkeep, call, marker } = await startSandboxed();
  await call("escape", { marker });
  await expect.poll(() => processesWith(marker).filter(({ program }) => program === "/node")).toHaveLength(2);
  upkeep.child.kill(signal);
  await expect.poll(() => processesWith(marker)).toEqual([]);
});
