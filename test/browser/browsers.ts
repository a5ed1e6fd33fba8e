// Starts an installed browser on a display of its own. A headless browser never hides a tab, so it would miss faults.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Browser, type ConnectOverCDPTransport, chromium } from "playwright-core";
import type { Browser as PuppeteerBrowser } from "puppeteer-core";
import { findChromium, findFirefox, findXvfb } from "../support/programs.mjs";

interface Started<T> {
  readonly browser: T;
  stop(): Promise<void>;
}

export const START_LIMIT_MS = 120_000;

const DISABLED_FEATURES = [
  // These draw parts of each window in a renderer of their own, which is slow to start.
  "InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI",
  // This drops the first input after a navigation.
  "PaintHolding",
  // These use the network.
  "MediaRouter,Translate,OptimizationHints,AutofillServerCommunication",
];

const CHROMIUM_FLAGS = [
  "--remote-debugging-pipe",
  "--no-startup-window",
  "--no-first-run",
  "--no-sandbox",
  "--disable-gpu",
  "--disable-extensions",
  "--password-store=basic",
  "--disable-field-trial-config",
  "--allow-pre-commit-input",
  "--hide-scrollbars",
  `--disable-features=${DISABLED_FEATURES.join()}`,
  // The rest keep its traffic on loopback.
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
  "--no-proxy-server",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-quic",
  "--disable-sync",
];

const FIREFOX_PREFERENCES = {
  // With no names to look up and no proxy, its own services reach nothing.
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.proxy.type": 0,
};

export function startChromium(): Promise<Started<Browser>> {
  return onOwnDisplay(async (env) => {
    const flags = [...CHROMIUM_FLAGS, `--user-data-dir=${env.HOME}`];
    const child = spawn(findChromium(), flags, { env, stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
    const browser = await chromium.connectOverCDP(transportTo(child), { isLocal: true });
    return { browser, stop: () => end(child) };
  });
}

/** Playwright needs its own build of Firefox, but Puppeteer drives a stock one, through WebDriver BiDi. */
export function startFirefox(): Promise<Started<PuppeteerBrowser>> {
  return onOwnDisplay(async (env) => {
    const { launch } = await import("puppeteer-core");
    const options = { executablePath: findFirefox(), env, headless: false, timeout: START_LIMIT_MS };
    const browser = await launch({ ...options, browser: "firefox", extraPrefsFirefox: FIREFOX_PREFERENCES });
    return { browser, stop: () => browser.close() };
  });
}

async function onOwnDisplay<T>(start: (env: NodeJS.ProcessEnv) => Promise<Started<T>>): Promise<Started<T>> {
  const xvfb = spawn(findXvfb(), ["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1400x1000x24"]);
  const home = mkdtempSync(join(tmpdir(), "upkeep-browser-"));
  async function cleanUp() {
    await end(xvfb);
    rmSync(home, { recursive: true, force: true, maxRetries: 10 });
  }
  try {
    const { browser, stop } = await start({ PATH: process.env.PATH, HOME: home, DISPLAY: await displayOf(xvfb) });
    return { browser, stop: () => stop().finally(cleanUp) };
  } catch (error) {
    await cleanUp();
    throw error;
  }
}

async function end(child: ChildProcess): Promise<void> {
  if (child.kill()) await once(child, "exit");
}

async function displayOf(xvfb: ChildProcess): Promise<string> {
  let stderr = "";
  xvfb.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const [first] = await Promise.race([once(xvfb.stdout, "data"), once(xvfb, "close")]);
  if (!Buffer.isBuffer(first)) throw new Error(`Xvfb did not start: ${stderr}`);
  return `:${String(first).trim()}`;
}

/** Playwright has no option for these. It emulates focus in every page, which keeps a covered tab "visible". */
const OVERRIDDEN_PARAMS = {
  "Emulation.setFocusEmulationEnabled": { enabled: false },
  "Target.createTarget": { newWindow: true },
};

/** The DevTools protocol over Chromium's pipes, where each message ends with a NUL. */
function transportTo(child: ChildProcess): ConnectOverCDPTransport {
  const [, , , input, output] = child.stdio;
  const transport = {
    send(message) {
      const params = { ...message.params, ...OVERRIDDEN_PARAMS[message.method] };
      input.write(`${JSON.stringify({ ...message, params })}\0`);
    },
    close: () => input.end(),
  };
  let unfinished = "";
  output.setEncoding("utf8").on("data", (chunk) => {
    const messages = chunk.split("\0");
    messages[0] = unfinished + messages[0];
    unfinished = messages.pop();
    // Playwright expects each message in a turn of its own.
    for (const message of messages) setImmediate(() => transport.onmessage?.(JSON.parse(message)));
  });
  for (const pipe of [input, output]) pipe.on("error", () => {});
  child.on("exit", () => transport.onclose?.("Chromium has exited"));
  return transport;
}
