import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CODE_LIFE_MS, TICKET_LIFE_MS, Tickets } from "../../src/admin/dashboard/tickets.ts";
import { systemClock } from "../../src/base/clock.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { configFile, runUpkeep, spawnUpkeep, startUpkeep, TOKEN } from "../support/upkeep.ts";

const HOST = "127.0.0.1:8737";
const as = (token: string, method = "GET") => ({ method, headers: { authorization: `Bearer ${token}` } });

async function redeem(link: string): Promise<string> {
  const { origin, hash } = new URL(link);
  const response = await fetch(`${origin}/api/dashboard/tickets`, as(hash.replace("#code=", ""), "POST"));
  return (await response.json()).ticket;
}

test("a code works once and not late; a ticket, only for its host, its admin token and its time", () => {
  let date = 0;
  const clock = { ...systemClock, date: () => date };
  const tickets = new Tickets(TOKEN, clock);
  const [first, second] = [tickets.newCode(), tickets.newCode()];
  const { ticket = "" } = tickets.redeem(first.code, HOST) ?? {};
  expect(tickets.redeem(first.code, HOST)).toBeUndefined();
  date = CODE_LIFE_MS;
  expect(tickets.redeem(second.code, HOST)).toBeUndefined();

  expect(new Tickets(TOKEN, clock).admits(ticket, HOST)).toBe(true);
  expect(new Tickets("another", clock).admits(ticket, HOST)).toBe(false);
  expect(tickets.admits(ticket, "127.0.0.1:8738")).toBe(false);
  expect(tickets.admits(ticket.replace("_", "_9"), HOST)).toBe(false);
  date = TICKET_LIFE_MS;
  expect(tickets.admits(ticket, HOST)).toBe(false);
});

test("the page needs no token, and a ticket reaches the API and nothing else", async () => {
  const { url, cli } = await startUpkeep({ mcpServers: { s: scriptedStdio().entry } });
  const page = await fetch(url);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'(?!.*unsafe)/);
  const script = /src="\.(\S+)"/.exec(await page.text())?.[1];
  expect((await fetch(url + script)).headers.get("content-type")).toContain("text/javascript");
  expect((await fetch(`${url}/assets/absent.js`)).status).toBe(404);

  const link = JSON.parse((await cli("dashboard", "--json", "--url", url)).stdout).url;
  const ticket = await redeem(link);
  const status = async (path: string, init?: RequestInit) => (await fetch(url + path, init)).status;
  expect(await status("/api/servers", as(ticket))).toBe(200);
  expect(await status("/api/dashboard/logins/s", as(ticket, "POST"))).toBe(409);
  expect(await status("/api/dashboard/logins/s", { method: "POST" })).toBe(401);
  expect(await status("/mcp", as(ticket, "POST"))).toBe(401);
  expect(await status("/api/dashboard/links", as(ticket, "POST"))).not.toBe(200);
  const headers = { ...as(ticket).headers, origin: "http://127.0.0.1:1" };
  expect(await status("/api/servers", { headers })).toBe(403);
});

test("with --pid, the daemon opens one port on demand, and the browser is sent there", async () => {
  needsPosix("signals");
  const home = scratchFolder();
  const [opener, opened] = [join(home, "browser.mjs"), join(home, "opened")];
  writeFileSync(opener, `import fs from "node:fs"; fs.writeFileSync(${JSON.stringify(opened)}, process.argv[2]);`);
  writeFileSync(join(home, "config.json"), JSON.stringify({ mcpServers: { s: scriptedStdio().entry } }));
  const options = { home, env: { BROWSER: `"${process.execPath}" "${opener}"` } };
  expect(await runUpkeep(["dashboard", "--pid", "1"], options)).toMatchObject({ code: 3, stdout: "" });

  const daemon = spawnUpkeep(["daemon", "run"], options);
  await expect.poll(async () => (await daemon.cli("status")).stdout).toContain("idle");
  const pid = String(daemon.child.pid);
  const link = (await daemon.cli("dashboard", "--pid", pid)).stdout.trim();
  await expect.poll(() => readFileSync(opened, "utf8")).toBe(link);
  const { origin } = new URL(link);
  expect(await (await fetch(`${origin}/api/servers`, as(await redeem(link)))).json()).toMatchObject({
    servers: [{ name: "s" }],
  });
  expect((await daemon.cli("dashboard", "--pid", pid, "--no-open")).stdout).toContain(`${origin}/#code=`);

  daemon.child.kill("SIGTERM");
  expect((await daemon.exited).code).toBe(0);
});

test("the page and the command refuse a login that would go unused, in the same words", async () => {
  const config = configFile({ mcpServers: { s: { ...(await scriptedHttp()).entry, oauth: false } } });
  const { url, cli } = await startUpkeep(config);
  const words = /has "oauth": false.*Remove that to log in/s;
  expect((await (await fetch(`${url}/api/dashboard/logins/s`, as(TOKEN, "POST"))).json()).error).toMatch(words);
  expect((await cli("login", "s", "--config", config)).stderr).toMatch(words);
});
