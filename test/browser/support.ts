// Drives a windowed Chromium. Every page fails its test on a CSP violation, an exception or a request to elsewhere.
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { beforeAll, expect, onTestFinished } from "vitest";
import type { UpkeepProcess } from "../support/upkeep.ts";
import { START_LIMIT_MS, startChromium } from "./browsers.ts";

const WAIT_LIMIT_MS = 20_000;

/** Starts one browser for a file. Returns the function that opens a page in a fresh profile. */
export function useBrowser(): (url: string, options?: BrowserContextOptions) => Promise<Page> {
  let browser: Browser;
  beforeAll(async () => {
    const started = await startChromium();
    browser = started.browser;
    return started.stop;
  }, START_LIMIT_MS);

  return async (url, options) => {
    const context = await browser.newContext(options);
    const faults: string[] = [];
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    context.setDefaultTimeout(WAIT_LIMIT_MS);
    await context.exposeFunction("reportViolation", (directive: string) => faults.push(`CSP: ${directive}`));
    await context.addInitScript(
      "addEventListener('securitypolicyviolation', (event) => reportViolation(event.violatedDirective))",
    );
    const page = await context.newPage();
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("request", (request) => {
      if (!request.url().startsWith(new URL(url).origin)) faults.push(`Asked for ${request.url()}`);
    });
    await page.goto(url);
    return page;
  };
}

export async function becomes(page: Page, state: DocumentVisibilityState): Promise<void> {
  await expect.poll(() => page.evaluate(() => document.visibilityState)).toBe(state);
}

/** Opens a tab over the page, and waits until that has hidden it. `context.newPage()` opens a window instead. */
export async function openTab(page: Page, url = "about:blank"): Promise<Page> {
  const opened = page.context().waitForEvent("page");
  await page.evaluate((address) => void window.open(address, "_blank", "noopener"), url);
  await becomes(page, "hidden");
  return opened;
}

export async function bringToFront(page: Page): Promise<void> {
  await page.bringToFront();
  await becomes(page, "visible");
}

export async function printedLink({ output }: UpkeepProcess): Promise<string> {
  const find = () => /^Dashboard: (\S+)\n/m.exec(output.stdout)?.[1] ?? "";
  await expect.poll(find).not.toBe("");
  return find();
}

/** Waits until the text is there. */
export async function shows(place: Locator | Page, text: string | RegExp): Promise<void> {
  const locator = "goto" in place ? place.locator("body") : place;
  await expect.poll(() => locator.innerText(), { timeout: WAIT_LIMIT_MS }).toMatch(text);
}

export const button = (page: Page, name: string | RegExp): Locator => page.getByRole("button", { name, exact: true });
export const panel = (page: Page, name: string): Locator => page.getByRole("region", { name, exact: true });

export async function openServer(page: Page, name: string): Promise<void> {
  await page.getByRole("link", { name, exact: true }).click();
  await page.getByRole("heading", { name, exact: true }).waitFor();
}

/** How many elements are painted or written in a green. */
export function countGreens(page: Page): Promise<number> {
  return page.locator("body *").evaluateAll((elements) => {
    const isGreen = (colour: string) => {
      const [red = 0, green = 0, blue = 0] = (/^rgba?\((.*)\)$/.exec(colour)?.[1] ?? "").split(",").map(Number);
      return green > red + 30 && green > blue + 15;
    };
    return elements.filter((element) => {
      const { color, stroke } = getComputedStyle(element);
      return [color, stroke, getComputedStyle(element, "::before").backgroundColor].some(isGreen);
    }).length;
  });
}
