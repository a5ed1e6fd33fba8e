import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { scriptedStdio } from "../support/scripted.ts";
import { startUpkeep, TOKEN } from "../support/upkeep.ts";
import { button, openServer, printedLink, shows, useBrowser } from "./support.ts";

const open = useBrowser();
const serving = () => startUpkeep({ mcpServers: { s: scriptedStdio().entry } });

async function paste(page: Page, token: string): Promise<void> {
  await page.getByLabel("Or paste a token").fill(token);
  await button(page, "Sign in").click();
}

test("a link signs one browser in, until it signs out, and its theme outlasts a reload", async () => {
  const upkeep = await serving();
  const link = await printedLink(upkeep);
  const page = await open(link, { colorScheme: "dark" });
  await shows(page, "The server is ready");
  expect(page.url()).toBe(`${upkeep.url}/`);
  const kept = await page.context().storageState();
  expect(kept.cookies).toEqual([]);
  expect(JSON.stringify(kept)).not.toContain(TOKEN);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await button(page, "Switch between light and dark").click();
  await page.reload();
  await shows(page, "The server is ready");
  expect(await background()).not.toBe(dark);
  await shows(await open(link), /has been used.*upkeep dashboard/s);

  const otherTab = await page.context().newPage();
  await otherTab.goto(upkeep.url);
  await shows(otherTab, "The server is ready");
  await button(page, "Sign out").click();
  await shows(otherTab, "upkeep dashboard");
  await page.reload();
  await shows(page, "upkeep dashboard");

  await page.goto((await upkeep.cli("dashboard", "--no-open", "--url", upkeep.url)).stdout.trim());
  await shows(page, "The server is ready");
});

test("a pasted token is checked; the admin's has the controls, and a monitor's has none", async () => {
  const upkeep = await serving();
  const page = await open(upkeep.url);
  await paste(page, "wrong");
  await shows(page.getByRole("alert"), "doesn't know that token");
  await paste(page, TOKEN);
  await openServer(page, "s");
  await page.reload();
  await button(page, "Restart").waitFor();
  expect(await page.evaluate(() => localStorage.length)).toBe(0);

  await button(page, "Sign out").click();
  const { token } = JSON.parse((await upkeep.cli("token", "create", "wall", "--monitor", "--json")).stdout);
  await paste(page, token);
  await shows(page, /View only.*Ready.*None on record/s);
  expect(await page.locator("main button").count()).toBe(0);

  await upkeep.cli("token", "revoke", "wall");
  await shows(page.getByRole("alert"), "revoked");
});

test("a sign-out reaches a tab with a pasted token, and a revoked token signs out only its own tab", async () => {
  const upkeep = await serving();
  const { token } = JSON.parse((await upkeep.cli("token", "create", "wall", "--monitor", "--json")).stdout);
  const admin = await open(upkeep.url, { viewport: { width: 320, height: 600 } });
  const [monitor, linked] = [await admin.context().newPage(), await admin.context().newPage()];
  await paste(admin, TOKEN);
  await monitor.goto(upkeep.url);
  await paste(monitor, token);
  await shows(monitor, /View only.*Live/s);
  const { x, width } = await button(monitor, "Sign out").boundingBox();
  expect(x + width).toBeLessThanOrEqual(320);
  await linked.goto(await printedLink(upkeep));
  await shows(linked, "The server is ready");

  await upkeep.cli("token", "revoke", "wall");
  await monitor.getByText("View only").waitFor({ state: "detached" });
  await linked.reload();
  await shows(linked, "The server is ready");

  await button(linked, "Sign out").click();
  for (const page of [admin, monitor]) await shows(page, "Or paste a token");
});
