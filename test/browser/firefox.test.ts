import type { Browser } from "puppeteer-core";
import { beforeAll, expect, test } from "vitest";
import { scratchMachine } from "../support/dashboard.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { START_LIMIT_MS, startFirefox } from "./browsers.ts";

let browser: Browser;
beforeAll(async () => {
  const started = await startFirefox();
  browser = started.browser;
  return started.stop;
}, START_LIMIT_MS);

test("in Firefox, a link signs in, a tool runs, and a crash behind a hidden tab is explained", async () => {
  const note = { name: "note", inputSchema: { type: "object", properties: { tag: { type: "string" } } } };
  const server = scriptedStdio({ moreTools: [note] });
  const machine = scratchMachine();
  const [link, page] = await Promise.all([machine.link(), browser.newPage(), machine.wrap("editor", "shop", server)]);
  const faults: unknown[] = [];
  page.on("pageerror", (error) => faults.push(error));
  const shows = (text) => expect.poll(() => page.evaluate(() => document.body.textContent)).toMatch(text);
  const becomes = (state) => expect.poll(() => page.evaluate(() => document.visibilityState)).toBe(state);
  const click = (tag, text, options?) => page.locator(`::-p-xpath(//${tag}[contains(., "${text}")])`).click(options);

  await page.goto(link.url);
  await shows("The server is ready");
  await click("a", "notes");
  await click("button", "note");
  await click("label", "tag");
  await page.keyboard.type("two");
  await page.keyboard.down("Shift");
  await page.keyboard.press("Enter");
  await page.keyboard.up("Shift");
  await page.keyboard.type("lines");
  await click("button", "Run", { count: 2 });
  await shows("Answered in");
  expect(server.runs("two\nlines")).toHaveLength(1);

  await browser.newPage();
  await becomes("hidden");
  process.kill(server.pids()[0], "SIGKILL");
  await page.bringToFront();
  await becomes("visible");
  await shows(/Recovered after.*SIGKILL/s);
  expect(faults).toEqual([]);
}, 90_000);
