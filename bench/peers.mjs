// Other gateways. mcp-hub and supergateway can only listen on every interface, with no auth, and mcp-hub fetches a
// marketplace as it starts. So peers run only in a network namespace that has nothing but loopback.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { spawnOnPort } from "./subjects.mjs";
import { scratchFolder } from "./support/processes.mjs";
import { configFile } from "./support/upkeep.mjs";

const FOLDER = fileURLToPath(new URL("../.cache/peers", import.meta.url));
export const VERSIONS = { "mcp-hub": "4.2.1", "mcp-proxy": "6.7.19", supergateway: "4.0.0" };

const installed = (path) => join(FOLDER, "node_modules", path);
const shellWord = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/** With a fresh marketplace in its cache, mcp-hub neither calls out nor is timed failing to. */
function hubHome() {
  const home = scratchFolder();
  const cache = join(home, ".mcp-hub", "cache");
  mkdirSync(cache, { recursive: true });
  const marketplace = { registry: { servers: [{ id: "none" }] }, lastFetchedAt: Date.now(), serverDocumentation: {} };
  writeFileSync(join(cache, "registry.json"), JSON.stringify(marketplace));
  return home;
}

export const PEERS = [
  {
    name: "mcp-hub",
    eras: ["legacy"],
    transports: ["stdio", "http"],
    prefix: "bench__",
    sse: true,
    spawn(server) {
      const config = configFile({ mcpServers: { bench: server } });
      const argsFor = (port) => [installed("mcp-hub/dist/cli.js"), "--port", port, "--config", config];
      return spawnOnPort(argsFor, { HOME: hubHome() });
    },
  },
  {
    name: "mcp-proxy",
    eras: ["legacy", "modern"],
    transports: ["stdio"],
    spawn: ({ command, args }) =>
      spawnOnPort((port) => [
        installed("mcp-proxy/dist/bin/mcp-proxy.mjs"),
        ...["--host", "127.0.0.1", "--port", port, "--", command, ...args],
      ]),
  },
  {
    name: "supergateway",
    eras: ["legacy"],
    transports: ["stdio"],
    spawn: ({ command, args }) =>
      spawnOnPort((port) => [
        installed("supergateway/dist/index.js"),
        ...["--stdio", [command, ...args].map(shellWord).join(" "), "--port", port],
        ...["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"],
      ]),
  },
];

export function installPeers() {
  const isInstalled = ([name, version]) => {
    const manifest = installed(`${name}/package.json`);
    return existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).version === version;
  };
  if (Object.entries(VERSIONS).every(isInstalled)) return;
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(join(FOLDER, "package.json"), JSON.stringify({ private: true, dependencies: VERSIONS }));
  const args = ["install", "--prefix", FOLDER, "--ignore-scripts", "--no-audit", "--no-fund"];
  const { status } = spawnSync("npm", args, { stdio: ["ignore", process.stderr, "inherit"], timeout: 300_000 });
  if (status !== 0) throw new Error("The peers could not be installed. --no-peers runs without them.");
}

/** The command that runs another with only loopback, or undefined where this system can't. */
export function confinement() {
  if (process.platform !== "linux") return undefined;
  const flags = process.getuid() === 0 ? ["-n"] : ["-r", "-n"];
  const command = ["unshare", ...flags, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  return spawnSync(command[0], [...command.slice(1), "true"]).status === 0 ? command : undefined;
}

/** The variable says that the benchmark has rerun itself in a network namespace, and the interfaces confirm it. */
export function isConfined() {
  const addresses = Object.values(networkInterfaces()).flat();
  return process.env.BENCH_CONFINED === "1" && addresses.every(({ internal }) => internal);
}
