// Reads the server behind an entry that runs `upkeep wrap`. Through a second upkeep, its faults would read as that one's.
import { startsDirectly, upkeepCallOf } from "../../adopt/upkeep-call.ts";
import { ConfigError } from "../../config/error.ts";
import { applyLayer } from "../../config/layers.ts";
import type { CommandLaunch, ServerSpec } from "../../config/settings.ts";
import type { CommandOutputs } from "../../config/variables/commands.ts";
import { layerOfFlags, readSpec } from "../commands/wrap.ts";
import { parse, usageError } from "./arguments.ts";

/** These change how a process reaches a URL, and can't be set for one of its servers alone. */
const PROCESS_VARIABLE = /^(?:NODE_\w+|SSL_CERT_\w+|(?:HTTPS?|ALL|NO)_PROXY|UPKEEP_HOME)$/i;
const USAGE_HINT = "Correct the entry's arguments. See `upkeep wrap --help`.";

/** Returns any other entry's server as it is. */
export function behindWrap(entry: ServerSpec, outputs?: CommandOutputs): ServerSpec {
  const { adapt, readAgain } = entry;
  const server = unwrapped(entry, outputs);
  // An entry that is broken now may run `wrap` once it is read again.
  return {
    ...server,
    adapt: adapt && ((workspace) => behindWrap(adapt(workspace))),
    readAgain: server.readAgain && ((next) => behindWrap(readAgain?.(next) ?? entry, next)),
  };
}

function unwrapped(entry: ServerSpec, outputs: CommandOutputs | undefined): ServerSpec {
  const { launch } = entry;
  const call = upkeepCallOf(launch);
  if (launch.kind !== "command" || call?.subcommand !== "wrap" || !startsDirectly(call)) return entry;
  const needsOwnProcess = Object.entries(launch.env).some(
    ([name, value]) => PROCESS_VARIABLE.test(name) && value !== process.env[name],
  );
  if (call.command.length === 0 && needsOwnProcess) return entry;
  try {
    return serverOf(entry, launch, call.args, outputs);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { ...entry, launch: { kind: "broken", message: error.message, hint: error.hint } };
  }
}

function serverOf(
  entry: ServerSpec,
  outer: CommandLaunch,
  args: readonly string[],
  outputs?: CommandOutputs,
): ServerSpec {
  const problem = usageError("wrap", args);
  if (problem) throw new ConfigError(problem, USAGE_HINT);
  const command = parse("wrap", args);
  const context = { env: { ...outer.baseEnv, ...outer.env }, cwd: outer.cwd, outputs };
  const { launch, settings, secrets, commands, readAgain } = readSpec(command.args, command.opts(), context);
  const { enabled, tools } = entry.settings;
  // A URL has defaults of its own, which the entry for a command lacks.
  const beneath = launch.kind === "url" ? { ...settings, enabled, tools } : entry.settings;
  return {
    ...entry,
    launch: launch.kind === "command" ? { ...outer, command: launch.command, args: launch.args } : launch,
    settings: applyLayer(beneath, layerOfFlags(command.opts())),
    secrets: [...entry.secrets, ...secrets],
    commands: entry.commands ?? commands,
    readAgain: entry.readAgain ?? readAgain,
  };
}
