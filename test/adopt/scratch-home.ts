// Sets up a scratch home and project for clients' config files.
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { findClientConfigs } from "../../src/adopt/find.ts";
import { applyImport } from "../../src/adopt/import/apply.ts";
import { planImport } from "../../src/adopt/import/plan.ts";
import { launcherFile } from "../../src/adopt/launcher.ts";
import { readOwnConfig } from "../../src/adopt/own-config.ts";
import { scratchFolder } from "../support/scratch.ts";
import { runUpkeep } from "../support/upkeep.ts";

const SAMPLES = fileURLToPath(new URL("../config/samples", import.meta.url));

export function scratchHome({ samples = false } = {}) {
  const root = scratchFolder();
  const home = join(root, "state");
  if (samples) cpSync(SAMPLES, root, { recursive: true });
  const at = (path: string) => join(root, path);
  const read = (path: string) => readFileSync(at(path), "utf8");
  const find = () => findClientConfigs({ home: at("home"), cwd: at("project"), platform: "linux", env: {} });

  function write(path: string, content: string | object): string {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), typeof content === "string" ? content : JSON.stringify(content, null, 2));
    return at(path);
  }

  /** Installs as if every server had worked, without starting any. `meanwhile` runs after the plan is made. */
  async function install(meanwhile?: () => void) {
    const own = await readOwnConfig(home, {});
    const plan = planImport((await find()).files, own, { install: true, cwd: at("project"), named: true });
    meanwhile?.();
    const checked = plan.servers.map((server) => ({ ...server, action: "install", note: "" }) as const);
    return applyImport(plan, checked, own, { home, launcher: { command: ["/node", "/upkeep/cli/main.js"], home } });
  }

  return {
    home,
    at,
    read,
    write,
    find,
    install,
    servers: () => JSON.parse(read("state/config.json")).mcpServers,
    /** The path of the launcher that the commands write. */
    launcher: () => launcherFile(home, at("home")),
    listing: () => readdirSync(root, { recursive: true }).sort(),
    cli: (...args: string[]) => runUpkeep(args, { home, env: { HOME: at("home"), USERPROFILE: at("home") } }),
  };
}
