import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, type TestContext, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { runUpkeep, UPKEEP_BIN } from "../support/upkeep.ts";
import { PLAYWRIGHT_COMMAND, servePages } from "./playwright.ts";

/** Each of Chromium's processes names a folder in the user's home among its arguments. A zombie has no arguments. */
function chromiumsIn(home: string): number[] {
  const isChromium = (pid: number) => {
    try {
      const words = readFileSync(`/proc/${pid}/cmdline`, "utf8");
      return /^[^\0 ]*chrom/.test(words) && words.includes(home);
    } catch {
      return false;
    }
  };
  return readdirSync("/proc").map(Number).filter(isChromium);
}

/** Runs Playwright's server under `upkeep wrap`, and opens a page. */
async function withPageOpen(context: TestContext, isFrozen: boolean) {
  const origin = await servePages(context);
  const home = scratchFolder();
  const state = join(home, "state");
  mkdirSync(state);
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [UPKEEP_BIN, "wrap", "--name", "browser", "--", ...PLAYWRIGHT_COMMAND],
    env: { PATH: String(process.env.PATH), HOME: home, UPKEEP_HOME: state },
    cwd: home,
    stderr: "ignore",
  });
  const client = new Client({ name: "test", version: "1.0.0" });
  context.onTestFinished(() => client.close());
  await client.connect(transport);
  async function browse(page: string) {
    const call = { name: "browser_navigate", arguments: { url: `${origin}/${page}` } };
    expect(JSON.stringify(await client.callTool(call, undefined, { timeout: 120_000 }))).toContain(`Page of ${page}`);
  }
  const cli = (...args: string[]) => runUpkeep(args, { home: state });
  await browse("first");
  const first = chromiumsIn(home);
  expect(first.length).toBeGreaterThan(2);
  // A browser that hangs can't notice by itself that its server has gone.
  if (isFrozen) for (const pid of first) if (isProfileOwner(pid)) process.kill(pid, "SIGSTOP");
  return { browse, cli, first, upkeep: Number(transport.pid), chromiums: () => chromiumsIn(home) };
}

function isProfileOwner(pid: number): boolean {
  try {
    return /^(?!.*--type=).*--user-data-dir=/.test(readFileSync(`/proc/${pid}/cmdline`, "utf8"));
  } catch {
    return false;
  }
}

test.for([
  ["working", false],
  ["frozen", true],
] as const)("killed with a %s browser, it browses again and leaves no Chromium", async ([, isFrozen], context) => {
  const { browse, cli, first, chromiums } = await withPageOpen(context, isFrozen);
  const serverPid = async () => /"instances":.*?"pid": ?(\d+)/s.exec((await cli("status", "--json")).stdout)?.[1];
  const server = await serverPid();
  process.kill(Number(server), "SIGKILL");
  // A call that is written before upkeep has seen the exit may have run, and would fail instead of being repeated.
  await expect.poll(serverPid).not.toBe(server);
  await browse("second");
  expect(chromiums().filter((pid) => first.includes(pid))).toEqual([]);
});

test("a stop leaves no Chromium", async (context) => {
  const { cli, chromiums } = await withPageOpen(context, true);
  expect((await cli("stop", "browser")).code).toBe(0);
  await expect.poll(chromiums).toEqual([]);
});

test("a killed upkeep leaves no Chromium", async (context) => {
  const { upkeep, chromiums } = await withPageOpen(context, true);
  process.kill(upkeep, "SIGKILL");
  await expect.poll(chromiums).toEqual([]);
});
