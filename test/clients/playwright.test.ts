import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { claudeCode } from "./clients.ts";
import { PLAYWRIGHT_COMMAND, servePages } from "./playwright.ts";
import { User } from "./user.ts";

const PROJECTS = ["shop", "blog"];

/** Masks the times in Playwright's file names, and the random path of the client's own copy of an image. */
const masked = (text: string) =>
  text.replace(/\d{4}-\d\d-\d\dT[\d-]+Z/g, "TIME").replace(/\/\S+\/\.claude\/\S+\.png/g, "COPY");

/** Has a window on each project browse at the same time, and returns what the models and the user could see. */
async function browse(user: User, origin: string) {
  const turns = await Promise.all(PROJECTS.map((name) => user.startTurn(["browser"], user.folder(name))));
  // Each step ends in both windows before the next begins, so a shared page would show in one of them.
  const inBoth = (tool: string, input: (project: string) => object = () => ({})) =>
    Promise.all(turns.map(async (turn, i) => masked(await turn.call("browser", tool, input(PROJECTS[i])))));
  const told = {
    navigate: await inBoth("browser_navigate", (project) => ({ url: `${origin}/${project}` })),
    snapshot: await inBoth("browser_snapshot"),
    screenshot: await inBoth("browser_take_screenshot"),
    namedScreenshot: await inBoth("browser_take_screenshot", (project) => ({ filename: `${project}.png` })),
    close: await inBoth("browser_close"),
  };
  await Promise.all(turns.map((turn) => turn.end()));
  const files = readdirSync(user.home, { recursive: true, encoding: "utf8" });
  const screenshots = files.filter((file) => file.endsWith(".png") && !file.startsWith(".claude/"));
  for (const file of screenshots) rmSync(join(user.home, file));
  const profiles = files.filter((file) => file.endsWith("/Local State"));
  return { told, screenshots: screenshots.map(masked).sort(), profiles: profiles.sort() };
}

test("Playwright's server behaves the same after adopt, in two projects at once", async (context) => {
  const user = new User(claudeCode, context);
  const origin = await servePages(context);
  await user.addServer("browser", "LANG=C", PLAYWRIGHT_COMMAND);

  const before = await browse(user, origin);
  expect(before.told.snapshot.map((text) => [...new Set(text.match(/Page of \w+/g))])).toEqual([
    ["Page of shop"],
    ["Page of blog"],
  ]);
  expect(before.screenshots).toEqual([
    "blog/.playwright-mcp/page-TIME.png",
    "blog/blog.png",
    "shop/.playwright-mcp/page-TIME.png",
    "shop/shop.png",
  ]);
  expect(before.profiles).toHaveLength(2);

  await user.adopt("browser");
  expect(await browse(user, origin)).toEqual(before);
});
