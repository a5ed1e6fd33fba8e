import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeRecord } from "../../src/host/control/records.ts";
import { scratchMachine } from "../support/dashboard.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { spawnUpkeep } from "../support/upkeep.ts";
import { button, countGreens, openServer, panel, shows, useBrowser } from "./support.ts";

const open = useBrowser();
const row = (page, text) => page.locator("tbody").filter({ hasText: text });

test("servers of one name are told apart, a page follows its own through a restart, and a frozen one is unknown", async () => {
  const machine = scratchMachine();
  const page = await open((await machine.link()).url);
  await shows(page, /No upkeep process is running.*upkeep adopt/s);

  const [mine, other, sibling] = [
    scriptedStdio({ stderr: "Mine" }),
    scriptedStdio({ stderr: "Theirs" }),
    scriptedStdio(),
  ];
  const [first, agent] = await Promise.all([
    machine.wrap("editor", "shop", mine),
    machine.wrap("agent", "blog", other),
    machine.wrap("editor", "shop", sibling),
  ]);
  await first.client.listTools();
  await shows(page, "All 3 servers are ready");
  await shows(row(page, "agent"), /notes.*agent.*blog · wrap \d+.*Ready.*\dMB/s);
  await shows(row(page, `wrap ${first.pid}`), /tools · ~[\d,]+ tokens.*editor/s);

  await first.client.callTool({ name: "read", arguments: {} });
  await row(page, `wrap ${first.pid}`).locator('[data-label="call"]').waitFor();
  await agent.client.callTool({ name: "echo", arguments: {} });
  process.kill(other.pids()[0], "SIGKILL");
  await shows(row(page, "agent"), "recovered");
  const saved = async () => JSON.parse((await machine.cli("why", "notes", "--pid", `${first.pid}`, "--json")).stdout);
  await expect.poll(async () => JSON.stringify(await saved())).toMatch(/SIGKILL.*"client":"agent"/);

  await row(page, `wrap ${first.pid}`).getByRole("link").click();
  await shows(panel(page, "Incidents"), "None on record");
  await shows(panel(page, "Recent calls"), "editor");
  expect(await panel(page, "Recent calls").innerText()).not.toContain("agent");
  await button(page, "Show earlier lines").click();
  await shows(panel(page, "Logs"), /upkeep process.*Mine/s);
  expect(await panel(page, "Logs").innerText()).not.toContain("Theirs");
  await shows(panel(page, "Other servers of this name"), "agent");
  await first.client.close();
  await shows(page.getByRole("alert"), `wrap ${first.pid} has ended`);
  expect(await button(page, /^(Start|Restart)$/).isDisabled()).toBe(true);

  const second = await machine.wrap("editor", "shop", mine);
  await shows(page, `${second.cwd} · wrap ${second.pid}`);
  await shows(panel(page, "Recent calls"), /read\s+editor/);
  await button(page, "Restart").click();
  await expect.poll(() => [mine, other, sibling].map((server) => server.pids().length)).toEqual([3, 2, 1]);
  await button(page, /^echo/).click();
  await button(page, "Run").click();
  await expect.poll(() => mine.received("tools/call")).toHaveLength(2);

  await page.getByRole("link", { name: "All servers" }).click();
  process.kill(agent.pid, "SIGSTOP");
  onTestFinished(() => void process.kill(agent.pid, "SIGCONT"));
  await shows(page.getByRole("alert"), `wrap ${agent.pid} is not answering`);
  await page.reload();
  await shows(page, /Live.*What is shown is from.*1 server needs attention.*1 unknown · 2 ready/s);
  await shows(row(page, "agent"), /notes.*Unknown/s);
  await shows(page, /Calls\s+3.*Incidents\s+1/s);
  await shows(panel(page, "In processes that have ended"), new RegExp(`notes.*wrap ${first.pid}.*1 call`, "s"));

  await machine.cli("dashboard", "--stop");
  await page.goto("about:blank");
  await page.goto((await machine.link()).url);
  await shows(page, /Only the names.*1 unknown · 2 ready.*Calls\s+3.*Incidents\s+1/s);
  await shows(panel(page, "In processes that have ended"), `wrap ${first.pid}`);
  await row(page, `wrap ${agent.pid}`).getByRole("link").click();
  await shows(page, /not answering.*All servers\s+notes\s+Unknown/s);
  process.kill(agent.pid, "SIGCONT");
  await shows(page, `agent · ${agent.cwd}`);
  await page.goBack();
  await shows(page, /All 3 servers are ready.*Calls\s+3/s);
});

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

/** A control socket whose stream has one ready server. Without `details` it is as an earlier release's. */
async function scriptedProcess(home, pid, fields, details?) {
  const now = new Date().toISOString();
  const ready = { state: "ready", since: now, epoch: 1, failures: 0, inFlight: 0 };
  const status = { ...ready, restarts: 0, queued: 0, noise: 0, instances: [], catalog: { problems: [] }, ...fields };
  const servers = [{ status, segments: [], buckets: [], totals: { calls: 0, errors: 0, saved: 0, incidents: 0 } }];
  const snapshot = { now, startedAt: now, version: "0.1.0", pid, bucketMs: 10_000, heartbeatMs: 3_000, servers };
  const server = createServer(({ url }, response) => {
    if (!url.startsWith("/api/events")) return response.writeHead(404).end("{}");
    const send = (name, data) => data && response.write(`event: ${name}\ndata: ${JSON.stringify(data)}\n\n`);
    send("snapshot", snapshot);
    send("details", details);
    const heartbeat = setInterval(() => send("heartbeat", { now }), 1_000);
    response.on("close", () => clearInterval(heartbeat));
  });
  const socket = join(home, `${pid}.sock`);
  server.listen(socket);
  onTestFinished(() => server.close().closeAllConnections());
  await writeRecord(home, { id: String(pid), pid, command: "serve", socket });
}

test("replicas, a held-back release, a caller's fault and a process of an earlier release are each shown for what they are", async () => {
  const machine = scratchMachine();
  const page = await open((await machine.link()).url, { viewport: { width: 320, height: 700 } });
  const at = new Date().toISOString();
  const replica = (id, state, serverState) => ({
    ...{ id, host: "vm", pid: 1, state, startedAt: at, seenAt: at },
    servers: [{ name: "search", state: serverState }],
  });
  const replicas = [
    replica("a", "serving", "ready"),
    replica("b", "serving", "parked"),
    replica("c", "silent", "ready"),
  ];
  const store = { address: "redis://127.0.0.1", state: "connected", since: at, degraded: [] };
  const cause = { kind: "exited", at, message: "The process exited with code 1", hint: "", stderr: "No module zod" };
  const installed = { name: "search-mcp", version: "1.4.2", heldBack: { version: "1.5.0", cause } };
  const details = { key: "k", servers: [], replication: { replica: "a", replicas, store } };
  await scriptedProcess(machine.home, 11, { name: "search", package: installed }, details);
  await scriptedProcess(machine.home, 12, { name: "old" });

  await shows(page, /need attention.*serve 12, an earlier release/s);
  await shows(panel(page, "Replicas"), /search\s+Ready\s+Parked\s+Unknown/);
  await shows(row(page, "replica a"), /1\.5\.0 held back.*v1\.4\.2/s);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(320);
  await openServer(page, "search");
  await shows(panel(page, "A release is held back"), /1\.4\.2 runs.*No module zod/s);

  const perCaller = { values: ["KEY"], faults: [{ callers: ["ann"], cause }] };
  await scriptedProcess(machine.home, 13, { name: "mail", perCaller }, { key: "m", servers: [] });
  await page.goBack();
  await shows(row(page, "mail"), "fails for 1 caller");
  await openServer(page, "mail");
  await shows(panel(page, "Callers"), /own KEY.*fails for ann.*No module zod/s);
});
