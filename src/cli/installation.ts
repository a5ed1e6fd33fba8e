import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Installed } from "../adopt/launcher.ts";
import { stablePath } from "../adopt/paths.ts";
import { printNote } from "./view/print.ts";

/** Says where this copy of upkeep and its Node are, and warns if the copy is unlikely to last. */
export function thisInstallation(home: string): Installed {
  // The build puts this module in a folder beside main.js.
  const script = realpathSync(fileURLToPath(new URL("../main.js", import.meta.url)));
  if (/[\\/](?:_npx|dlx)[\\/]/.test(script)) {
    printNote("This copy of upkeep runs from a package cache, which may be cleared. Install it, and run this again.");
  }
  return { node: stablePath(process.execPath), script, home };
}
