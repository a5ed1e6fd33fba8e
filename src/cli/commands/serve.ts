import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { startUpkeep } from "../../app/start.ts";
import { ensureAdminToken } from "../../auth/admin-token.ts";
import { isLoopback } from "../../base/loopback.ts";
import { ConfigError } from "../../config/error.ts";
import { loadConfig } from "../../config/load.ts";
import { count, DURATION } from "../../config/units.ts";
import { type LogOptions, openLog } from "../../host/logs/logger.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";
import { amountFlag, withLogFlags } from "../flags.ts";
import { examples } from "../help.ts";
import { runUntilStopped } from "../run.ts";
import { keepTicksFast, tuneForShortLivedCalls } from "../tuning.ts";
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
  // Messages that name the file are also read elsewhere, in `status` and on the dashboard.
  const file = resolve(flags.config ?? defaultConfig(home));
  const { servers, settings, warnings, undelimitedText } = await loadConfig(file, process.env);
  for (const warning of warnings) logger.warn(warning);
  if (servers.length === 0) logger.warn('The config lists no servers under "mcpServers"');

  const fleet = { logger, settings, servers, configFile: { path: file, text: undelimitedText }, persistent: true };
  if (flags.stdio)
    return runUntilStopped(logger, () => startUpkeep({ ...fleet, command: "serve --stdio" }, { stdio: {} }));

  const token = await ensureAdminToken(home, process.env);
  const { port, auth, drainDelay } = flags;
  // An empty host, as an unset shell variable gives, would mean every address to Node.
  const host = flags.host || "127.0.0.1";
  const http = { host, port, token: token.value, anonymous: !auth, drainDelay };
  return runUntilStopped(logger, async () => {
    keepTicksFast();
    const upkeep = await startUpkeep({ ...fleet, command: "serve" }, { http });
    tuneForShortLivedCalls();
    if (flags.logFormat === "json") logger.info("Listening", { url: `${upkeep.listener.url}/mcp` });
    else process.stdout.write(welcome(upkeep.listener, auth ? token : undefined, servers));
    if (!isLoopback(host)) logger.warn(`Listening on ${host} without TLS: put a proxy that has it in front`);
    return upkeep;
  });
}

function defaultConfig(home: string): string {
  const file = ownConfigFile(home);
  if (existsSync(file)) return file;
  const sample =
    '{ "mcpServers": { "memory": { "command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory"] } } }';
  const hint = `Pass a client's mcpServers file with --config FILE, or create that one with, for example:\n  ${sample}`;
  throw new ConfigError(`There is no config at ${file}`, hint);
}
