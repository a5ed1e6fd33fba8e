import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** The OpenAPI description as the build wrote it. Serving the file spares a running upkeep from loading the shapes. */
export async function readOpenApiFile(): Promise<string> {
  const root = dirname(createRequire(import.meta.url).resolve("mcp-upkeep/package.json"));
  return readFile(join(root, "schema", "openapi.json"), "utf8");
}
