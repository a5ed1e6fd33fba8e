// A user with a home of their own, whose npm or uv knows only a registry on loopback.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { onTestFinished } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { runUpkeep, UPKEEP_BIN } from "../support/upkeep.ts";
import { PYTHON, startRegistry } from "./registry.ts";

export async function machineWith(installer: "npm" | "uv") {
  const registry = await startRegistry(installer);
  const root = scratchFolder();
  const [home, cwd, journal] = ["upkeep", "project", "journal"].map((name) => join(root, name));
  const tools = [process.env.UPKEEP_UV ?? "", PYTHON].filter(isAbsolute).map((file) => dirname(file));
  const env = {
    HOME: root,
    UPKEEP_HOME: home,
    INSTALL_JOURNAL: journal,
    PATH: [...(installer === "uv" ? tools : []), process.env.PATH].join(delimiter),
    ...(installer === "uv"
      ? { UV_DEFAULT_INDEX: `${registry.url}/simple`, UV_PYTHON_DOWNLOADS: "never" }
      : { npm_config_prefix: join(root, "global") }),
  };
  const npmrc = [`registry=${registry.url}`, "audit=false", "update-notifier=false", "allow-scripts=demo"];
  writeFileSync(join(root, ".npmrc"), npmrc.join("\n"));
  mkdirSync(cwd);
  const launcher = installer === "npm" ? ["npx", "-y", "demo@latest"] : ["uvx", "demo@latest"];

  /** Starts a client's window, which runs this command line. */
  function connect([command, ...args], { tool = "about", ...options } = {}) {
    const client = new Client({ name: "editor", version: "1.0.0" });
    const transport = new StdioClientTransport({
      command,
      args,
      cwd,
      stderr: "pipe",
      ...options,
      env: { ...env, ...options.env },
    });
    const connected = client.connect(transport);
    const window = {
      log: "",
      pid: () => transport.pid,
      close: () => client.close(),
      async about() {
        await connected;
        const { content, isError } = await client.callTool({ name: tool });
        if (isError) throw new Error(content[0].text);
        return JSON.parse(content[0].text);
      },
    };
    connected.catch(() => {});
    transport.stderr.on("data", (text) => {
      window.log += text;
    });
    onTestFinished(window.close);
    return window;
  }

  const cli = (...args) => runUpkeep(args, { home, env: { HOME: root, PATH: env.PATH, INSTALL_JOURNAL: journal } });
  const packages = join(home, "installs", "v1", "packages");
  const packageFolder = () => join(packages, readdirSync(packages)[0]);
  return {
    registry,
    root,
    home,
    cwd,
    launcher,
    connect,
    cli,
    wrap: ({ flags = [], words = launcher, ...options } = {}) =>
      connect([process.execPath, UPKEEP_BIN, "wrap", "--name", "demo", ...flags, "--", ...words], options),
    status: async () => JSON.parse((await cli("status", "--json")).stdout).servers[0],
    installFolders: () => readdirSync(packageFolder()).filter((name) => name.startsWith("i-")),
    scriptRuns: () => (existsSync(journal) ? readFileSync(journal, "utf8").split("\n").length - 1 : 0),
    /** Makes the last check for a new release long ago. */
    makeCheckDue() {
      const file = join(packageFolder(), "installs.json");
      writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), checkedAt: 1 }));
    },
  };
}

/** The command lines of the processes that mention a folder. Linux only. */
export function processesIn(folder) {
  const commandOf = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, "latin1").includes(folder)
        ? [readFileSync(`/proc/${pid}/cmdline`, "latin1")]
        : [];
    } catch {
      return [];
    }
  };
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap(commandOf);
}
