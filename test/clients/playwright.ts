// The real @playwright/mcp on the installed Chromium, and pages for it on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { TestContext } from "vitest";
import { findChromium } from "../support/programs.mjs";
import { INSTALLED } from "./clients.ts";

/** As its users run it, with a lasting profile for each project. Chromium's sandbox does not start as root. */
export const PLAYWRIGHT_COMMAND = [
  join(INSTALLED, ".bin/playwright-mcp"),
  "--headless",
  "--no-sandbox",
  `--executable-path=${findChromium()}`,
  "--timeout-action=60000",
];

/** Serves a page at each `/NAME`, with the heading "Page of NAME", until the test ends. Returns the origin. */
export async function servePages({ onTestFinished }: TestContext): Promise<string> {
  const server = createServer(({ url = "" }, response) => {
    const heading = `Page of ${url.replace(/\W/g, "")}`;
    response.writeHead(200, { "content-type": "text/html" }).end(`<title>${heading}</title><h1>${heading}</h1>`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
