import { existsSync } from "node:fs";
import { type Command, Option } from "commander";
import { ensureAdminToken } from "../../auth/admin-token.ts";
import { isLoopback } from "../../base/loopback.ts";
import { ConfigError } from "../../config/error.ts";
import { loadConfig } from "../../config/load.ts";
import { count, DURATION } from "../../config/units.ts";
import { type Listener, listen } from "../../host/http/listen.ts";
import { keepLogs } from "../../host/logs/files.ts";
import { type LogOptions, openLog } from "../../host/logs/logger.ts";
import { followConfig } from "../../host/reload.ts";
import { systemRuntime } from "../../host/runtime.ts";
import type { Replica } from "../../replicas/replica.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";
import { Fleet } from "../../supervisor/fleet.ts";
import { amountFlag, withLogFlags } from "../flags.ts";
import { examples } from "../help.ts";
import { type Frontend, runUntilStopped, SYSTEM, stdioDoor } from "../run.ts";
import { tuneForShortLivedCalls } from "../tuning.ts";
import { welcome } from "../welcome.ts";

interface Flags extends LogOptions {
  readonly config?: string;
  readonly port: number;
  readonly host: string;
  readonly stdio?: boolean;
  readonly auth: boolean;
  readonly drainDelay: number;
}

export function register(program: Command): void {
  const command = program
    .command("serve")
    .description("supervise the servers of a config file, behind one MCP endpoint")
    .option("--config <file>", "an mcpServers file (default: config.json in UPKEEP_HOME)")
    .addOption(amountFlag("--port <number>", "0 picks a free one", count(0, 65_535)).default(8737))
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .addOption(new Option("--stdio", "serve one client on stdin and stdout, with no port").conflicts(["port", "host"]))
    .option("--no-auth", "open /mcp to local callers without a token")
    .addOption(
      amountFlag("--drain-delay <duration>", "how long a replica serves on, unready, after a signal", DURATION).default(
        5_000,
        "5s",
      ),
    )
    .addHelpText("after", examples("serve --config mcp.json", "serve --port 0 --log-format json", "serve --stdio"));
  withLogFlags(command).action(serve);
}

async function serve(flags: Flags): Promise<void> {
  const home = upkeepHome(process.env);
  const logger = openLog(process.stderr, flags);
  const file = flags.config ?? defaultConfig(home);
  const { servers, settings, warnings } = await loadConfig(file, process.env);
  for (const warning of warnings) logger.warn(warning);
  if (servers.length === 0) logger.warn('The config lists no servers under "mcpServers"');

  const token = flags.stdio ? undefined : await ensureAdminToken(home, process.env);
  const system = { logger, cacheCatalogs: true, secrets: token && [token.value], storeUrl: settings.store };
  const { fleet, replica } =
    token && settings.store
      ? await (await import("../../replicas/join.ts")).joinReplicas(settings.store, settings, process.env, system)
      : { fleet: new Fleet(settings, systemRuntime(system)), replica: undefined };
  const startServers = (open: () => Frontend): Frontend => {
    for (const spec of servers) keepLogs(fleet.add(spec), home);
    const follower = followConfig(fleet, file, { env: process.env, logger });
    const door = open();
    return { ...door, reload: follower.reload, close: () => follower.close().then(() => door.close()) };
  };

  if (token === undefined) {
    return runUntilStopped("serve --stdio", fleet, logger, () => startServers(() => stdioDoor(fleet)));
  }
  return runUntilStopped("serve", fleet, logger, async () => {
    const { port, auth } = flags;
    // An empty host, as an unset shell variable gives, would mean every address to Node.
    const host = flags.host || "127.0.0.1";
    const listener = await listen(fleet, {
      ...settings,
      ...SYSTEM,
      logger,
      host,
      port,
      token: token.value,
      anonymous: !auth,
      replica,
    });
    // Only now, so that a port in use has started nothing.
    const door = startServers(() => (replica ? replicaDoor(listener, replica, flags.drainDelay) : listener));
    tuneForShortLivedCalls();
    if (flags.logFormat === "json") logger.info("Listening", { url: `${listener.url}/mcp` });
    else process.stdout.write(welcome(listener, auth ? token : undefined, servers));
    if (!isLoopback(host)) logger.warn(`Listening on ${host} without TLS: put a proxy that has it in front`);
    return door;
  });
}

function replicaDoor(listener: Listener, replica: Replica, drainDelay: number): Frontend {
  replica.announce("serving");
  return {
    newSignInLink: listener.newSignInLink,
    unready() {
      listener.unready();
      replica.announce("leaving");
      return listener.leave(drainDelay);
    },
    close: () => listener.close().then(() => replica.close()),
  };
}

function defaultConfig(home: string): string {
  const file = ownConfigFile(home);
  if (existsSync(file)) return file;
  const sample =
    '{ "mcpServers": { "memory": { "command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory"] } } }';
  const hint = `Pass a client's mcpServers file with --config FILE, or create that one with, for example:\n  ${sample}`;
  throw new ConfigError(`There is no config at ${file}`, hint);
}
