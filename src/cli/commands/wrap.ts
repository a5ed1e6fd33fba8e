import { type Command, Option } from "commander";
import { startUpkeep } from "../../app/start.ts";
import { ConfigError, formatPath, KeyError } from "../../config/error.ts";
import { commandLaunch, secretsOfSettings } from "../../config/launch.ts";
import { applyLayer, type Layer } from "../../config/layers.ts";
import { DEFAULT_FLEET_SETTINGS, type ServerSpec } from "../../config/settings.ts";
import { wholeEnvironment } from "../../config/variables/environment.ts";
import { expandHome } from "../../config/variables/variables.ts";
import { type LogOptions, openLog } from "../../host/logs/logger.ts";
import { defaultName } from "../default-name.ts";
import { withLogFlags } from "../flags.ts";
import { examples } from "../help.ts";
import { runUntilStopped } from "../run.ts";
import { layerOf, type SettingFlags, settingFlags } from "../setting-flags.ts";
import { deferOptimizing } from "../tuning.ts";
import {
  type FlagsLaunch,
  givenUrlFlag,
  looksLikeUrl,
  readUrlFlags,
  type UrlFlags,
  type UrlTarget,
  withoutUrlFlags,
  withUrlFlags,
} from "../url-flags.ts";

interface Flags extends LogOptions, SettingFlags, UrlFlags {
  readonly name?: string;
  readonly transport?: "http" | "sse";
  readonly urlEnv?: string;
  readonly adopted?: string | true;
}

export function register(program: Command): void {
  const command = program
    .command("wrap")
    .description("supervise one server on stdin and stdout, with no config file or port")
    .usage("[options] -- COMMAND... | [options] URL")
    .argument("[target...]", "the server's command line after --, or its URL")
    .option("--name <name>", "its name in status and logs (default: from the command or host)")
    .addOption(new Option("--transport <kind>", "for a URL (default: detected)").choices(["http", "sse"]))
    .option("--url-env <variable>", "take the URL from this variable, which keeps its query out of `ps`")
    .option("--adopted [origin]", "marks an entry that `upkeep adopt` wrote, for `upkeep eject`")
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
  deferOptimizing();
  const spec = readSpec(target, flags);
  const logger = openLog(process.stderr, flags);
  const settings = { ...DEFAULT_FLEET_SETTINGS, maxMessageSize: spec.settings.maxMessageSize };
  await runUntilStopped(logger, async () => {
    const upkeep = await startUpkeep(
      { command: "wrap", logger, settings, servers: [spec], dedicated: true, persistent: spec.settings.pin },
      { stdio: { server: spec.name } },
    );
    const server = upkeep.fleet.get(spec.name);
    // Clients keep a server's stderr in their own logs, which is where people look for it.
    server?.onOutput((source, text) => source === "stderr" && logger.info(text, { server: spec.name, source }));
    return upkeep;
  });
}

export function layerOfFlags(flags: Flags): Layer {
  const { name, transport, urlEnv, adopted, logFormat, logLevel, ...given } = withoutUrlFlags(flags);
  return layerOf(given);
}

/** What the flags are read with. */
type Context = Pick<UrlTarget, "outputs" | "env" | "cwd">;

export function readSpec(target: string[], flags: Flags, context: Context = {}): ServerSpec {
  try {
    const checked = readLaunch(target, flags, context);
    const settings = applyLayer(checked.defaults, layerOfFlags(flags));
    const spec: ServerSpec = {
      name: flags.name || defaultName(checked),
      launch: checked.launch,
      settings,
      secrets: [...checked.secrets, ...secretsOfSettings(settings)],
      variables: [],
      commands: checked.commands,
    };
    if (!checked.mayChange) return spec;
    return { ...spec, readAgain: (outputs) => readAgain(spec, target, flags, { ...context, outputs }) };
  } catch (error) {
    throw error instanceof KeyError ? new ConfigError(`${formatPath(error.path)} ${error.message}`, error.hint) : error;
  }
}

function readAgain(spec: ServerSpec, target: string[], flags: Flags, context: Context): ServerSpec {
  try {
    return readSpec(target, flags, context);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { ...spec, launch: { kind: "broken", message: error.message, hint: error.hint }, commands: undefined };
  }
}

function readLaunch([first, ...rest]: string[], flags: Flags, context: Context): FlagsLaunch {
  const urlTarget = { name: flags.name, transport: flags.transport, ...context };
  if (flags.urlEnv !== undefined) {
    if (first === undefined && /^[A-Za-z_]\w*$/.test(flags.urlEnv))
      return readUrlFlags(`\${${flags.urlEnv}}`, flags, urlTarget);
    throw new ConfigError(
      "--url-env takes a variable's name, in place of a command or URL",
      "Write it as --url-env VAR.",
    );
  }
  if (first === undefined) {
    throw new ConfigError(
      "The server is missing",
      "Give its command line after --, or its URL. See `upkeep wrap --help`.",
    );
  }
  if (looksLikeUrl(first)) {
    if (rest.length === 0) return readUrlFlags(first, flags, urlTarget);
    throw new ConfigError("A URL takes no arguments", "Quote each header: --header 'Name: value'.");
  }
  const urlFlag = flags.transport ? "--transport" : givenUrlFlag(flags);
  if (urlFlag) throw new ConfigError(`${urlFlag} is for a URL`, "Remove it, or give a URL.");
  // Some clients expand a leading ~ in an entry's command, but not in its arguments, where that command now is.
  const command = expandHome(first);
  const { env = process.env, cwd } = context;
  return commandLaunch({ command, args: rest, env: {}, baseEnv: wholeEnvironment(env), cwd });
}
