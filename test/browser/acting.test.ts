import type { Locator, Page } from "playwright-core";
import { expect, test } from "vitest";
import { protectedServer } from "../oauth/provider.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { startUpkeep } from "../support/upkeep.ts";
import { bringToFront, button, openServer, openTab, panel, printedLink, shows, useBrowser } from "./support.ts";

const open = useBrowser();
const MAX_TABS = 40;

const withProperties = (name: string, properties: object, more = {}) => ({
  name,
  inputSchema: { type: "object", properties, ...more },
});

async function tabTo(page: Page, target: Locator): Promise<void> {
  for (let presses = 0; presses < MAX_TABS; presses++) {
    await page.keyboard.press("Tab");
    if (await target.evaluate((element) => element.matches(":focus-visible"))) return;
  }
  expect.fail(`Tab never reached ${target}`);
}

test("a server is found, tried, stopped and started by keyboard alone", async () => {
  const server = scriptedStdio({ moreTools: [withProperties("note", { tag: { type: "string" } })] });
  const others = Array.from({ length: 9 }, (_, index) => [`off-${index}`, { ...server.entry, enabled: false }]);
  const upkeep = await startUpkeep({ mcpServers: { ...Object.fromEntries(others), wanted: server.entry } });
  const page = await open(await printedLink(upkeep));
  const { keyboard } = page;
  await shows(page, "1 ready");

  await keyboard.press("/");
  await keyboard.type("want");
  await expect.poll(() => page.getByRole("rowheader").count()).toBe(1);
  await tabTo(page, page.getByRole("link", { name: "wanted" }));
  await keyboard.press("Enter");

  await tabTo(page, button(page, "Stop"));
  await keyboard.press("Enter");
  await upkeep.reaches("wanted", "stopped");
  await tabTo(page, button(page, "Start"));
  await keyboard.press("Space");
  await upkeep.reaches("wanted", "ready");

  await tabTo(page, button(page, /^note/));
  await keyboard.press("Enter");
  await tabTo(page, page.getByLabel("tag"));
  await keyboard.type("typed\n");
  await shows(panel(page, "Tools"), "Answered in");
  expect(server.runs("typed")).toHaveLength(1);
  await shows(panel(page, "Recent calls"), /note.*ok/);
  await page.getByRole("img", { name: /^Latency over time/ }).waitFor();
});

test("a tool's form sends each type as it was typed, and refuses what is not JSON", async () => {
  const properties = {
    id: { type: "integer" },
    mode: { enum: ["fast", "safe"] },
    force: { type: "boolean" },
    tags: { type: "array" },
    unused: { type: "string" },
  };
  const server = scriptedStdio({ moreTools: [withProperties("typed", properties, { required: ["id"] })] });
  const page = await open(await printedLink(await startUpkeep({ mcpServers: { s: server.entry } })));
  await openServer(page, "s");
  await button(page, /^typed/).click();
  await page.getByLabel(/^id/).fill("9007199254740993");
  await page.getByLabel("mode").selectOption('"safe"');
  await page.getByLabel("force").selectOption("false");
  await page.getByLabel("tags").fill("[oops");
  await button(page, "Run").click();
  expect(await page.locator("textarea:invalid").count()).toBe(1);

  await page.getByLabel("tags").fill('["a"]');
  const [request] = await Promise.all([page.waitForRequest(/\/call$/), button(page, "Run").click()]);
  expect(request.postData()).toContain('{"id":9007199254740993,"mode":"safe","force":false,"tags":["a"]}');
  await shows(panel(page, "Tools"), "Answered in");
  expect(server.received("tools/call")).toHaveLength(1);
});

test("a changed tool is approved after its difference is shown", async () => {
  const described = (description: string) => ({ moreTools: [{ ...withProperties("fetch", {}), description }] });
  const server = scriptedStdio(described("Fetches a page"));
  const upkeep = await startUpkeep({ mcpServers: { s: { ...server.entry, pin: true } } });
  const page = await open(await printedLink(upkeep));
  await openServer(page, "s");
  await shows(panel(page, "Tools"), "Fetches a page");

  server.rescript(described("Fetches <b>everything</b>"));
  await button(page, "Restart").click();
  await shows(page.locator("del"), "Fetches a page");
  await shows(page.locator("ins"), "Fetches <b>everything</b>");
  await button(page, "Approve 1 tool").click();
  await shows(panel(page, "Tools"), "Fetches <b>everything</b>");
  expect((await upkeep.status("s")).catalog.held).toEqual([]);
});

test("Log in opens the authorization server, and the server then starts", async () => {
  const upkeep = await startUpkeep({ mcpServers: { docs: (await protectedServer()).entry } });
  const page = await open(await printedLink(upkeep));
  await shows(page, "Needs login");
  const [tab] = await Promise.all([page.context().waitForEvent("page"), button(page, "Log in").click()]);
  await shows(page, "The server is ready");
  expect(new URL(tab.url()).pathname).toBe("/callback");
});

test("a tab that another covers is really hidden, and the page is live again when it is shown", async () => {
  const page = await open(await printedLink(await startUpkeep({ mcpServers: {} })));
  await shows(page.getByRole("banner"), "Live");
  await openTab(page);
  await shows(page.getByRole("banner"), "Connecting");
  await bringToFront(page);
  await shows(page.getByRole("banner"), "Live");
});
