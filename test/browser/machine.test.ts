import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratchMachine } from "../support/dashboard.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { spawnUpkeep } from "../support/upkeep.ts";
import { button, countGreens, openServer, panel, shows, useBrowser } from "./support.ts";

const open = useBrowser();
const row = (page, text) => page.locator("tbody").filter({ hasText: text });

test("servers of one name are told apart, and a page follows its own through a restart", async () => {
  const machine = scratchMachine();
  const page = await open((await machine.link()).url);
  await shows(page, /No upkeep process is running.*upkeep adopt/s);

  const [mine, other, sibling] = [scriptedStdio({ stderr: "Mine" }), scriptedStdio(), scriptedStdio()];
  const [first] = await Promise.all([
    machine.wrap("editor", "shop", mine),
    machine.wrap("agent", "blog", other),
    machine.wrap("editor", "shop", sibling),
  ]);
  await first.client.listTools();
  await shows(page, "All 3 servers are ready");
  await shows(row(page, "agent"), /notes.*agent.*blog · wrap \d+.*Ready.*\dMB/s);
  await shows(row(page, `wrap ${first.pid}`), /tools · ~[\d,]+ tokens.*editor/s);

  await row(page, `wrap ${first.pid}`).getByRole("link").click();
  await shows(panel(page, "Logs"), "Mine");
  await shows(panel(page, "Other servers of this name"), "agent");
  await first.client.close();
  await shows(page.getByRole("alert"), `wrap ${first.pid} has ended`);
  expect(await button(page, /^(Start|Restart)$/).isDisabled()).toBe(true);

  const second = await machine.wrap("editor", "shop", mine);
  await shows(page, `${second.cwd} · wrap ${second.pid}`);
  await button(page, "Restart").click();
  await expect.poll(() => [mine, other, sibling].map((server) => server.pids().length)).toEqual([3, 1, 1]);
}, 60_000);

test("a frozen process is unknown, beside others that stay live", async () => {
  const machine = scratchMachine();
  const [frozen] = await Promise.all(["one", "two"].map((name) => machine.wrap(name, "shop", scriptedStdio())));
  const page = await open((await machine.link()).url);
  await shows(page, "All 2 servers are ready");

  process.kill(frozen.pid, "SIGSTOP");
  onTestFinished(() => void process.kill(frozen.pid, "SIGCONT"));
  await shows(page.getByRole("alert"), `wrap ${frozen.pid} is not answering`);
  await shows(page, /Live.*1 server needs attention.*1 unknown · 1 ready/s);
  await page.reload();
  await shows(page, /can't be shown.*An upkeep process needs attention.*Ready/s);
  process.kill(frozen.pid, "SIGCONT");
  await shows(page, "All 2 servers are ready");
}, 60_000);

test("the page outlasts the daemon, and says what to run when its own process has gone", async () => {
  const machine = scratchMachine();
  const script = join(machine.home, "server.mjs");
  const { entry } = scriptedStdio();
  writeFileSync(script, "");
  const notes = { ...entry, args: [...entry.args, script] };
  writeFileSync(join(machine.home, "config.json"), JSON.stringify({ mcpServers: { notes } }));
  const daemon = spawnUpkeep(["daemon", "run"], machine);
  const page = await open((await machine.link()).url);
  await openServer(page, "notes");
  daemon.child.kill("SIGTERM");
  await shows(page.getByRole("alert"), "has ended");

  const next = spawnUpkeep(["daemon", "run"], machine);
  await shows(page, `daemon ${next.child.pid}`);
  const { client, cwd } = await machine.launch("editor", "shop", ["attach", "notes"]);
  await client.callTool({ name: "echo", arguments: {} });
  await shows(page, `editor · ${cwd} · daemon`);
  writeFileSync(script, "// Changed.");
  await shows(page, "Its code is stale");

  await machine.cli("dashboard", "--stop");
  await shows(page.getByRole("alert"), /The dashboard has shut down.*Run upkeep dashboard/s);
  expect(await countGreens(page)).toBe(0);
  await machine.link();
  await shows(page, /Live.*notes.*Ready/s);
}, 60_000);
