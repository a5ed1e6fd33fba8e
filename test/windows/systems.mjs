// The two places where the suite can run.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { run } from "../package/commands.mjs";

const CACHED_NODE = fileURLToPath(new URL("../../.cache/windows-node/node.exe", import.meta.url));
const WINDOWS_NODE = process.env.UPKEEP_WINDOWS_NODE ?? CACHED_NODE;
/** These are only ever reached by a hang, or by a process that was left behind. */
const SUITE_LIMITS = { timeout: 600_000, killSignal: "SIGKILL" };
const LAST_EXIT_LIMIT_MS = 60_000;

export async function installWindowsNode() {
  if (existsSync(WINDOWS_NODE)) return;
  if (WINDOWS_NODE !== CACHED_NODE) throw new Error(`UPKEEP_WINDOWS_NODE is ${WINDOWS_NODE}, which doesn't exist.`);
  const source = ["--platform", "win-64", "--override-channels", "--channel", "conda-forge", "nodejs=20"];
  await run(["micromamba", "create", "--yes", "--quiet", "--prefix", dirname(CACHED_NODE), ...source]).catch(
    (error) => {
      throw new Error(
        `${error.message}\nInstall micromamba, or set UPKEEP_WINDOWS_NODE to a node.exe with npm beside it.`,
      );
    },
  );
}

export class Native {
  async start() {}

  async runNode(flags, paths) {
    const [code] = await once(
      spawn(process.execPath, [...flags, ...paths], { ...SUITE_LIMITS, stdio: "inherit" }),
      "exit",
    );
    if (code !== 0) throw new Error("The suite failed.");
  }

  async stop() {}
}

const INSTALL_WINE = "Install it: `apt-get install --no-install-recommends wine wine64 wine64-preloader`.";
/** Debian packages this loader's preloader separately, and nothing else keeps the heap off Windows' fixed addresses. */
const DEBIAN_LOADER = "/usr/lib/wine/wine64";

const windowsPath = (path) => `Z:${path.replaceAll("/", "\\")}`;

/** It has a prefix of its own, and so a wineserver of its own. */
export class Wine {
  #log;
  #env;

  constructor(scratch) {
    this.#log = join(scratch, "wine.log");
    this.#env = {
      PATH: process.env.PATH,
      HOME: scratch,
      LANG: "C.UTF-8",
      WINEPREFIX: join(scratch, "wine"),
      WINEDEBUG: "-all",
      // Without these, a new prefix offers to download .NET and a browser engine.
      WINEDLLOVERRIDES: "mscoree,mshtml,winemenubuilder.exe=",
      WINEPATH: windowsPath(dirname(WINDOWS_NODE)),
    };
  }

  async start() {
    await run(["wine", "--version"], { env: this.#env }).catch(() => {
      throw new Error(`Wine was not found. ${INSTALL_WINE}`);
    });
    if (existsSync(DEBIAN_LOADER) && !existsSync(`${DEBIAN_LOADER}-preloader`)) {
      throw new Error(`Wine's preloader was not found, so programs would fail to start at random. ${INSTALL_WINE}`);
    }
    await installWindowsNode();
    const { code, output } = await this.#wine(["winecfg", "-v", "win10"]);
    if (code !== 0) throw new Error(`Wine could not make a prefix: ${output}`);
  }

  async runNode(flags, paths) {
    const { code, output } = await this.#wine([WINDOWS_NODE, ...flags, ...paths.map(windowsPath)]);
    console.log(output);
    if (code !== 0) throw new Error("The suite failed under Wine.");
    // The wineserver exits after the last program, so this also finds a guardian, a daemon or a cmd.exe that remains.
    await run(["wineserver", "--wait"], { env: this.#env, timeout: LAST_EXIT_LIMIT_MS }).catch(() => {
      throw new Error("The suite passed, but left a Windows process running.");
    });
    console.log("No Windows process is left.");
  }

  async stop() {
    // This fails if the wineserver has exited already.
    await run(["wineserver", "--kill"], { env: this.#env }).catch(() => {});
  }

  /** Windows Node can't use a Unix pipe as its stdio, so it writes to a file. */
  async #wine(args) {
    const file = openSync(this.#log, "w");
    const child = spawn("wine", args, { ...SUITE_LIMITS, env: this.#env, stdio: ["ignore", file, file] });
    closeSync(file);
    const [code] = await once(child, "exit");
    return { code, output: readFileSync(this.#log, "utf8") };
  }
}
