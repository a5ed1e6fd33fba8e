// Sets up a scratch home and project for clients' config files.
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { eject as ejectFiles } from "../../src/adopt/eject.ts";
import { findClientConfigs } from "../../src/adopt/find.ts";
import { applyImport } from "../../src/adopt/import/apply.ts";
import { planImport } from "../../src/adopt/import/plan.ts";
import { applyAdoption } from "../../src/adopt/in-place/apply.ts";
import { planAdoption } from "../../src/adopt/in-place/plan.ts";
import { launcherFile } from "../../src/adopt/launcher.ts";
import { readOwnConfig } from "../../src/adopt/own-config.ts";
import { systemRuntime } from "../../src/app/runtime.ts";
import { silentLogger } from "../../src/base/logger.ts";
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

  /** Does what `upkeep adopt` does to the files, in this process. Returns each entry's outcome and note by its name. */
  async function adopt({ named = false, remote = false } = {}) {
    const runtime = systemRuntime({ logger: silentLogger });
    const options = { launcher: [launcherFile(home, at("home"))], env: {}, runtime, named, remote };
    const outcomes = {};
    for (const file of (await find()).files) {
      const { changes } = await applyAdoption(await planAdoption(file, options), home);
      for (const { source, outcome, note } of changes) outcomes[source.name] = `${outcome}: ${note}`;
    }
    return outcomes;
  }

  return {
    adopt,
    eject: async () => ejectFiles({ home, files: (await find()).files.map(({ path }) => path) }),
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
