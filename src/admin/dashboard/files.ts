// The page and its assets, as `npm run build` left them in the package.
import { readFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";
import { sendJson } from "../respond.ts";

/** No slash and no leading dot, so no path leads out of the folder. */
const FILE_PATH = /^\/(?:assets\/\w[\w-]*\.(?:js|css|svg))?$/;

const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  // A tool may answer with an image or a sound.
  "img-src 'self' data:",
  "media-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser itself then refuses to read any string as HTML.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

export const isPageFile = (path: string): boolean => FILE_PATH.test(path);

export async function sendPageFile(path: string, response: ServerResponse): Promise<void> {
  const name = path === "/" ? "index.html" : path;
  const content = await read(name).catch(() => undefined);
  if (!content) {
    sendJson(response, 404, { error: "The dashboard has no such file. In a checkout, run `npm run build`." });
    return;
  }
  response.writeHead(200, {
    "content-type": TYPES[extname(name)],
    "content-length": content.length,
    // An asset's name holds the hash of its content.
    "cache-control": path === "/" ? "no-cache" : "max-age=31536000, immutable",
    "content-security-policy": POLICY,
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
  });
  response.end(content);
}

async function read(name: string): Promise<Buffer> {
  const root = dirname(createRequire(import.meta.url).resolve("mcp-upkeep/package.json"));
  return readFile(join(root, "dist", "web", name));
}
