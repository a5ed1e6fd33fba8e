import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { scratchMachine } from "../support/dashboard.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { configFile, startUpkeep } from "../support/upkeep.ts";
import { button, openServer, panel, printedLink, shows, useBrowser } from "./support.ts";

const open = useBrowser();
const row = (page, name) => page.locator(".fleet tbody").filter({ has: page.getByRole("link", { name, exact: true }) });

async function callOften({ api }, server, name, times, args = {}) {
  const body = JSON.stringify({ name, arguments: args });
  for (let count = 0; count < times; count++) await api(`/servers/${server}/call`, { method: "POST", body });
}

test("a bad save is shown until a good one, and a renamed server stays in the totals", async () => {
  const machine = scratchMachine();
  const server = scriptedStdio();
  const config = configFile({ mcpServers: { old: server.entry } });
  const upkeep = await startUpkeep(config, { home: machine.home });
  const page = await open((await machine.link()).url);
  await callOften(upkeep, "old", "echo", 3);
  process.kill(server.pids()[0], "SIGKILL");
  await shows(page, /The server is ready.*Calls\s+3.*Incidents\s+1/s);

  writeFileSync(config, '{ "mcpServers": { "old": { "env": {\n"TOKEN=hunter2" } } } }');
  await shows(page.getByRole("alert"), `${config}:2: a colon is missing`);
  await page.reload();
  await shows(page, /Put one after the key.*The config needs attention/s);
  expect(await page.content()).not.toContain("hunter2");

  writeFileSync(config, JSON.stringify({ mcpServers: { new: server.entry } }));
  await shows(panel(page, "Removed or renamed"), /old.*3 calls · 0 errors · 1 incident/s);
  await page.reload();
  await shows(page, /The server is ready.*Calls\s+3.*Incidents\s+1/s);
  expect(await page.getByRole("alert").count()).toBe(0);
  await panel(page, "Removed or renamed").getByText("old", { exact: true }).click();
  await shows(panel(page, "Removed or renamed"), /Recovered after.*SIGKILL/s);
}, 60_000);

test("servers that hang in their handshake, freeze or fail every call are listed first", async () => {
  const machine = scratchMachine();
  const [erring, frozen] = [await scriptedHttp({ refuse: ["tools/call"] }), await scriptedHttp()];
  const mcpServers = {
    a: (await scriptedHttp()).entry,
    erring: erring.entry,
    frozen: { ...frozen.entry, probeInterval: "200ms", probeTimeout: "2s", probeMisses: 100 },
    hung: { ...(await scriptedHttp({ ignore: ["initialize", "server/discover"] })).entry, startTimeout: "5m" },
  };
  const upkeep = await startUpkeep({ mcpServers }, { home: machine.home });
  const page = await open((await machine.link()).url);
  await upkeep.reaches("frozen", "ready");
  frozen.script.intercept = () => true;
  await callOften(upkeep, "erring", "echo", 5);
  await shows(page, "3 servers need attention");
  await shows(page.locator(".fleet tbody").last(), /^a\s/);
  await shows(row(page, "erring"), /recent calls all failed.*5 errors/s);
  await shows(row(page, "frozen"), /silent for.*Silent\s+\d\d?(\.\d)?%/s);
  await shows(row(page, "hung"), /slow to start.*Starting\s+0%/s);
  expect((await upkeep.cli("status")).stdout).toMatch(/hung +starting.*slow to start/);

  await callOften(upkeep, "erring", "write", 7);
  await openServer(page, "erring");
  await shows(panel(page, "Incidents"), /Ongoing.*12 calls failed \(echo, write\)/s);
  await panel(page, "Incidents").locator("summary").click();
  await expect.poll(() => panel(page, "Incidents").getByRole("cell", { name: "echo" }).count()).toBe(5);
  await button(page, "Show all").click();
  await shows(panel(page, "Recent calls"), "12 calls on record");
  expect(await panel(page, "Recent calls").getByRole("cell", { name: "error" }).count()).toBe(12);
}, 60_000);

test("a flooding log holds still once it is scrolled up, and leads back to an earlier run", async () => {
  const first = await startUpkeep({ mcpServers: { s: scriptedStdio({ stderr: "From the first run" }).entry } });
  await first.reaches("s", "ready");
  first.child.kill("SIGTERM");
  await first.exited;

  const server = scriptedStdio({ stderrOn: { "tools/call": Array(100).fill("flood").join("\n") } });
  const upkeep = await startUpkeep({ mcpServers: { s: server.entry } }, { home: first.home });
  const page = await open(await printedLink(upkeep));
  await openServer(page, "s");
  const log = page.getByRole("log");
  const view = () => log.evaluate((box) => [box.scrollTop, box.innerHTML]);
  await callOften(upkeep, "s", "echo", 6);
  await expect.poll(() => log.locator("p").count()).toBeGreaterThan(200);

  // The lines of these calls are on their way when the reader scrolls, by less than a line.
  await callOften(upkeep, "s", "echo", 2);
  await log.evaluate((box) => box.scrollBy(0, -10));
  await button(page, "Jump to the newest").waitFor();
  const held = await view();
  await callOften(upkeep, "s", "echo", 6);
  await shows(page, /Calls\s+14/);
  expect(await view()).toEqual(held);

  await button(page, "Show earlier lines").click();
  await shows(log, `upkeep process ${upkeep.child.pid}`);
  await button(page, "Show earlier lines").click();
  await shows(log, new RegExp(`^upkeep process ${first.child.pid}.*From the first run`, "s"));
  await shows(panel(page, "Logs"), "No earlier lines are kept");

  await button(page, "Jump to the newest").click();
  await upkeep.api("/servers/s/stop", { method: "POST" });
  await shows(log.locator("p").last(), "Now stopped");
  expect(await log.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(2);
}, 60_000);
