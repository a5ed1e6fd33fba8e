import { type Command, Option } from "commander";
import { startUpkeep } from "../../app/start.ts";
import { ConfigError, formatPath, KeyError } from "../../config/error.ts";
import { type CheckedLaunch, commandLaunch } from "../../config/launch.ts";
import { applyLayer, type Layer } from "../../config/layers.ts";
import { DEFAULT_FLEET_SETTINGS, type ServerSpec } from "../../config/settings.ts";
import { count, DURATION, MESSAGE_SIZE, PERIOD } from "../../config/units.ts";
import { wholeEnvironment } from "../../config/variables/environment.ts";
import { type LogOptions, openLog } from "../../host/logs/logger.ts";
import { defaultName } from "../default-name.ts";
import { amountFlag, collect, withLogFlags } from "../flags.ts";
import { examples } from "../help.ts";
import { runUntilStopped } from "../run.ts";
import {
  givenUrlFlag,
  looksLikeUrl,
  readUrlFlags,
  type UrlFlags,
  withoutUrlFlags,
  withUrlFlags,
} from "../url-flags.ts";

interface Flags extends LogOptions, Layer, UrlFlags {
  readonly name?: string;
  readonly transport?: "http" | "sse";
  readonly include?: string[];
  readonly exclude?: string[];
}

/** Commander turns each flag into the config key of the same name. */
const settingFlags = () => [
  amountFlag("--start-timeout <time>", "for the spawn, handshake and first listing", PERIOD),
  amountFlag("--call-timeout <time>", "the silence that a call tolerates", PERIOD),
  amountFlag("--max-call-time <time>", "the longest a call may run, progress or not", PERIOD),
  amountFlag("--wait-timeout <time>", "how long a call waits for the server", DURATION),
  amountFlag("--drain-timeout <time>", "how long running calls may finish before a stop", DURATION),
  amountFlag("--close-timeout <time>", "how long the process may take to end", PERIOD),
  amountFlag("--idle-timeout <time>", "stop the server after this long without a call", PERIOD),
  amountFlag("--probe-interval <time>", "the silence after which a probe goes out", PERIOD),
  amountFlag("--probe-timeout <time>", "how long a probe may take", PERIOD),
  amountFlag("--probe-misses <count>", "unanswered probes in a row before a restart", count(1)),
  amountFlag("--max-failures <count>", "failures in a row that park the server", count(1)),
  amountFlag("--max-concurrent <count>", "calls in flight at once", count(1)),
  amountFlag("--max-message-size <size>", "the largest message, either way", MESSAGE_SIZE),
  new Option("--replay <policy>", "which lost calls are sent again").choices(["never", "safe", "idempotent", "always"]),
  new Option("--era <era>", "the server's protocol era").choices(["auto", "modern", "legacy"]),
];

export function register(program: Command): void {
  const command = program
    .command("wrap")
    .description("supervise one server on stdin and stdout, with no config file or port")
    .usage("[options] -- COMMAND... | [options] URL")
    .argument("<target...>", "the server's command line after --, or its URL")
    .option("--name <name>", "its name in status and logs (default: from the command or host)")
    .addOption(new Option("--transport <kind>", "for a URL (default: detected)").choices(["http", "sse"]))
    .option("--include <glob>", "serve only these tools; repeatable", collect)
    .option("--exclude <glob>", "hide these tools; repeatable", collect)
    .showHelpAfterError("The server's own command line goes after --, as in: upkeep wrap -- npx -y some-mcp-server")
    .addHelpText(
      "after",
      examples(
        "wrap -- npx -y @modelcontextprotocol/server-memory",
        "wrap --name db --call-timeout 10m -- uvx some-mcp-server",
        `wrap https://example.com/mcp --header 'Authorization: Bearer \${API_TOKEN}'`,
      ),
    );
  for (const flag of settingFlags()) command.addOption(flag);
  withLogFlags(withUrlFlags(command)).action(wrap);
}

async function wrap(target: string[], flags: Flags): Promise<void> {
  const spec = readSpec(target, flags);
  const logger = openLog(process.stderr, flags);
  const settings = { ...DEFAULT_FLEET_SETTINGS, maxMessageSize: spec.settings.maxMessageSize };
  await runUntilStopped(logger, async () => {
    const upkeep = await startUpkeep(
      { command: "wrap", logger, settings, servers: [spec], dedicated: true },
      { stdio: { server: spec.name } },
    );
    const server = upkeep.fleet.get(spec.name);
    // Clients keep a server's stderr in their own logs, which is where people look for it.
    server?.onOutput((source, text) => source === "stderr" && logger.info(text, { server: spec.name, source }));
    return upkeep;
  });
}

function readSpec(target: string[], flags: Flags): ServerSpec {
  const { name, transport, include, exclude, logFormat, logLevel, ...layer } = withoutUrlFlags(flags);
  try {
    const checked = readLaunch(target, flags);
    const settings = applyLayer(checked.defaults, { ...layer, tools: { include, exclude } });
    return {
      name: name || defaultName(checked),
      launch: checked.launch,
      settings,
      secrets: checked.secrets,
      variables: [],
    };
  } catch (error) {
    throw error instanceof KeyError ? new ConfigError(`${formatPath(error.path)} ${error.message}`, error.hint) : error;
  }
}

function readLaunch([first = "", ...rest]: string[], flags: Flags): CheckedLaunch {
  if (looksLikeUrl(first)) {
    if (rest.length === 0) return readUrlFlags(first, flags, flags.transport);
    throw new ConfigError("A URL takes no arguments", "Quote each header: --header 'Name: value'.");
  }
  const urlFlag = flags.transport ? "--transport" : givenUrlFlag(flags);
  if (urlFlag) throw new ConfigError(`${urlFlag} is for a URL`, "Remove it, or give a URL.");
  return commandLaunch({ command: first, args: rest, env: {}, baseEnv: wholeEnvironment(process.env), cwd: undefined });
}
