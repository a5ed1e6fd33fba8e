import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../../", import.meta.url));

/** Installs the packages of test/SUITE/pinned into .cache/SUITE, unless they are there. None of their scripts is run. */
export function installPinned(suite) {
  const pinned = join(root, "test", suite, "pinned");
  const folder = join(root, ".cache", suite);
  const lock = readFileSync(join(pinned, "package-lock.json"), "utf8");
  // Written last, so that an interrupted install is done again.
  const receipt = join(folder, "node_modules/.installed");
  if (existsSync(receipt) && readFileSync(receipt, "utf8") === lock) return;
  cpSync(pinned, folder, { recursive: true });
  const args = ["ci", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel", "error"];
  const { status } = spawnSync("npm", args, { stdio: "inherit", timeout: 600_000 });
  if (status !== 0) throw new Error(`npm could not install the ${suite} into ${folder}.`);
  writeFileSync(receipt, lock);
}
