import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { configFile, spawnUpkeep, startUpkeep } from "../support/upkeep.ts";
import { button, countGreens, openServer, panel, printedLink, shows, useBrowser } from "./support.ts";

const open = useBrowser();
const HTML = `<img src=x onerror="document.title='run'"><script>alert(1)</script><b>bold</b>`;
const PATIENT = { maxFailures: 1_000, backoff: { initial: "1500ms", max: "1500ms" } };

test("a killed server shows its cause at the top, and recovers with no reload", async () => {
  const victim = scriptedStdio();
  const upkeep = await startUpkeep({
    mcpServers: { alpha: scriptedStdio().entry, zeta: { ...victim.entry, ...PATIENT } },
  });
  const page = await open(await printedLink(upkeep));
  await shows(page, "All 2 servers are ready");
  let loads = 0;
  page.on("load", () => loads++);

  victim.rescript({ stderr: "Out of cheese", exitCode: 3 });
  process.kill(victim.pids()[0], "SIGKILL");
  await shows(page, "1 server needs attention");
  await shows(page.locator("tbody").first(), /^zeta.*code 3.*Out of cheese.*Next attempt in \ds/s);
  await shows(page.locator("tbody").first(), (await upkeep.status("zeta")).cause?.hint.slice(0, 15) ?? "a hint");

  victim.rescript({});
  await shows(page, "All 2 servers are ready");
  await openServer(page, "zeta");
  await shows(panel(page, "Incidents"), /Recovered after.*SIGKILL/s);
  await shows(panel(page, "Logs"), "Out of cheese");
  expect(loads).toBe(0);
});

test("a ready server needs attention if one of its instances is down, or it fails its health check", async () => {
  const [pair, sick] = [scriptedStdio(), await scriptedHttp({ refuse: ["tools/call"] })];
  const mcpServers = {
    pair: { ...pair.entry, instances: 2, maxFailures: 1 },
    sick: { ...sick.entry, healthCheck: { tool: "read", interval: "200ms" } },
  };
  const upkeep = await startUpkeep({ mcpServers });
  const page = await open(await printedLink(upkeep));
  await shows(page, /1 server needs attention.*failing for.*Failing.*The health check "read"/s);
  sick.script.refuse = [];
  await shows(page, "All 2 servers are ready");

  await expect.poll(() => upkeep.status("pair")).toMatchObject({ instances: [{ state: "ready" }, { state: "ready" }] });
  process.kill(pair.pids()[0], "SIGKILL");
  await shows(page, /1 server needs attention.*1 instance down.*Ready/s);
});

test("HTML from a server shows as text", async () => {
  const properties = { [HTML]: { type: "string", description: HTML } };
  const tool = { name: "marked-up", description: HTML, inputSchema: { type: "object", properties } };
  const server = scriptedStdio({ stderr: HTML, moreTools: [tool] });
  const upkeep = await startUpkeep({
    mcpServers: { s: server.entry, sick: scriptedStdio({ stderr: HTML, exitCode: 1 }).entry },
  });
  const page = await open(await printedLink(upkeep));
  const markup = page.locator("main :is(img, script, b)");
  await shows(page, HTML);
  expect(await markup.count()).toBe(0);

  await openServer(page, "s");
  await shows(panel(page, "Logs"), HTML);
  await button(page, /^marked-up/).click();
  await shows(page.locator(".description"), HTML);
  await shows(page.locator(".field label"), HTML);
  expect(await markup.count()).toBe(0);
  expect(await page.title()).toBe("s · upkeep");
});

test("when upkeep is frozen or gone the page says so, shows no green, and comes back signed in", async () => {
  const config = configFile({ mcpServers: { s: scriptedStdio().entry } });
  const upkeep = await startUpkeep(config);
  const page = await open(await printedLink(upkeep));
  await shows(page, "The server is ready");
  expect(await countGreens(page)).toBeGreaterThan(0);

  await openServer(page, "s");
  upkeep.child.kill("SIGSTOP");
  await shows(page.getByRole("alert"), "upkeep has stopped answering");
  expect(await countGreens(page)).toBe(0);
  expect(await button(page, "Restart").isDisabled()).toBe(true);
  upkeep.child.kill("SIGCONT");
  await shows(page.getByRole("banner"), "Live");
  await page.goBack();

  upkeep.child.kill("SIGKILL");
  await shows(page.getByRole("alert"), "upkeep can't be reached");
  expect(await countGreens(page)).toBe(0);
  expect(await page.locator("main").innerText()).not.toMatch(/ready/i);

  const next = spawnUpkeep(["serve", "--config", config, "--port", new URL(upkeep.url).port], { home: upkeep.home });
  await shows(page, "The server is ready");
  expect(await page.getByRole("alert").count()).toBe(0);

  next.child.kill("SIGTERM");
  await shows(page.getByRole("alert"), "upkeep has shut down");
});

test("an empty fleet says what to do, and follows the config", async () => {
  const config = configFile({ mcpServers: {} });
  const page = await open(await printedLink(await startUpkeep(config)), { viewport: { width: 360, height: 700 } });
  await shows(page, `List them in ${config}`);
  expect(await page.locator("main").innerText()).not.toMatch(/upkeep (add|import)/);

  const name = "a-name-far-too-long-for-the-narrow-screen-of-a-phone";
  writeFileSync(config, JSON.stringify({ mcpServers: { [name]: scriptedStdio().entry } }));
  await shows(page, "The server is ready");
  const width = () => page.evaluate(() => document.documentElement.scrollWidth);
  expect(await width()).toBeLessThanOrEqual(360);
  await openServer(page, name);
  expect(await width()).toBeLessThanOrEqual(360);

  writeFileSync(config, JSON.stringify({ mcpServers: {} }));
  await shows(page, "No such server");
  await page.reload();
  await shows(page, /Live.*No such server/s);
});

test("the filter finds what is down, and Back returns to it and to the same place", async () => {
  const off = { ...scriptedStdio().entry, disabled: true };
  const mcpServers = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`off-${index}`, off]));
  const sick = { ...scriptedStdio({ exitCode: 1 }).entry, maxFailures: 1 };
  const page = await open(await printedLink(await startUpkeep({ mcpServers: { ...mcpServers, sick } })));
  const names = () => page.locator("tbody a").allInnerTexts();
  await page.getByRole("searchbox").fill("Down");
  await expect.poll(names).toEqual(["sick"]);

  await page.getByRole("searchbox").fill("stopped off");
  await page.getByRole("link", { name: "off-29" }).scrollIntoViewIfNeeded();
  const place = () => page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => resolve(scrollY))));
  const before = await place();
  expect(before).toBeGreaterThan(0);
  await openServer(page, "off-29");
  await page.goBack();
  await expect.poll(names).toHaveLength(30);
  expect(await place()).toBe(before);
});

test("a server whose name no URL can hold has a page, and its buttons work", async () => {
  const server = scriptedStdio({ stderr: "Hello" });
  const mcpServers = { "odd\ud83d": server.entry, "..": server.entry };
  const page = await open(await printedLink(await startUpkeep({ mcpServers })));
  await page.getByRole("link", { name: "..", exact: true }).click();
  await shows(panel(page, "Incidents"), "no usable name");
  await button(page, "Show earlier lines").click();
  await shows(panel(page, "Logs"), "upkeep process");
  expect(await page.innerText("body")).not.toContain("No such route");
  await page.goBack();
  await page.getByRole("link", { name: /^odd/ }).click();
  await shows(panel(page, "Logs"), "Hello");
  await page.reload();
  await button(page, "Restart").click();
  await expect.poll(() => server.pids()).toHaveLength(2);
});

test("the example's tour ends with a failure explained and healed", async () => {
  const upkeep = await startUpkeep("examples/mcp.json");
  const page = await open(await printedLink(upkeep));
  expect(upkeep.output.stdout).toMatch(/choose crash-me.*choose crash, then Run/s);
  await openServer(page, "crash-me");
  await button(page, /^crash/).click();
  await page.getByLabel("seconds").fill("2");
  await button(page, "Run").click();
  await shows(panel(page, "Why it is down"), "the database");
  await shows(panel(page, "Incidents"), /Recovered after.*1 call failed/s);
  await panel(page, "Incidents").locator("summary").click();
  await shows(panel(page, "Incidents"), /crashed on purpose.*The last of \d+ faults.*not accepting connections/s);
});
