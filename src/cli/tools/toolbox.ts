import type { Command } from "commander";
import { oneLine } from "../../base/text.ts";
import type { ServerSpec } from "../../config/settings.ts";
import { baseEnvironment } from "../../config/variables/environment.ts";
import type { Body } from "../../protocol/body.ts";
import type { Json } from "../../protocol/json.ts";
import { CommandError, EXIT } from "../exit.ts";
import { type ConfigFlags, findConfig, withConfigFlag } from "../local/config.ts";
import { askBytes, SILENCE_MS } from "../remote/client.ts";
import { type AskFlags, type Found, findServersIfAny, pathOf, withAskFlags } from "../remote/find.ts";
import { noSuchServer } from "../suggest.ts";
import { warn } from "../view/print.ts";

/** One server's tools, wherever it runs. Both methods resolve to what the admin API answers. */
export interface Toolbox {
  readonly name: string;
  /** The upkeep that runs it; undefined where this command does. */
  readonly host: string | undefined;
  /** What it is busy with, as far as that is known. */
  activity(): string;
  list(): Promise<Json>;
  call(params: Body, onProgress: (progress: Json) => void): Promise<Json>;
}

export interface ToolFlags extends AskFlags, ConfigFlags {
  readonly standalone?: boolean;
}

export interface Wanted {
  /** Undefined for every server. */
  readonly name: string | undefined;
  readonly toCall: boolean;
}

export function withToolFlags(command: Command): Command {
  return withConfigFlag(withAskFlags(command)).option(
    "--standalone",
    "start the server from the config, even if a running upkeep has one of that name",
  );
}

/** Lends `use` the servers of running upkeeps and, from the config, those that none of them has. */
export async function withToolboxes(
  wanted: Wanted,
  flags: ToolFlags,
  use: (toolboxes: Toolbox[]) => Promise<void>,
): Promise<void> {
  const isPinned = flags.url !== undefined || flags.pid !== undefined;
  if (isPinned && (flags.standalone || flags.config !== undefined)) {
    const message = "--url and --pid name a running upkeep, and --config and --standalone are for doing without one";
    throw new CommandError(EXIT.usage, message, "Leave out one or the other.");
  }
  const everywhere = flags.standalone ? [] : await findServersIfAny(flags);
  const found = isPinned ? everywhere : await usableFromHere(everywhere);
  const isRunning = (name: string | undefined) => found.some(({ status }) => status.name === name);
  // A named file is always read, so that a slip in its path is never passed over.
  const needsConfig = flags.config !== undefined || !(isPinned || isRunning(wanted.name));
  const config = needsConfig ? await findConfig(flags) : undefined;
  const configured = config?.servers ?? [];

  const inScope = ({ status }: Found) =>
    flags.config === undefined || configured.some(({ name }) => name === status.name);
  const running = found.filter((each) =>
    wanted.name === undefined ? each.status.state !== "stopped" && inScope(each) : each.status.name === wanted.name,
  );
  const specs = configured.filter(
    ({ name, settings }) => !isRunning(name) && (wanted.name === undefined ? settings.enabled : name === wanted.name),
  );
  if (wanted.name !== undefined && running.length + specs.length === 0) {
    throw noSuchServer(wanted.name, [...found.map(({ status }) => status.name), ...configured.map(({ name }) => name)]);
  }
  if (wanted.toCall) checkTarget(running, flags);
  specs.forEach(checkEnabled);

  const remote = running.map(remoteToolbox);
  if (!config || specs.length === 0) return use(remote);
  const { withOwnToolboxes } = await import("./own-toolbox.ts");
  return withOwnToolboxes(config.settings, specs, wanted.toCall, (own) => use([...remote, ...own]));
}

/** The daemon has neither this command's folder nor its variables, so a server that needs them is started here. */
async function usableFromHere(found: Found[]): Promise<Found[]> {
  const isInDaemon = ({ upkeep: { identity } }: Found) => "command" in identity && identity.command === "daemon";
  if (!found.some(isInDaemon)) return found;
  // The daemon goes on with the last good config, and so can this command.
  const config = await findConfig({}).catch(() => undefined);
  const base = baseEnvironment(process.env);
  const needsHere = ({ settings, variables }: ServerSpec) =>
    settings.isolation === "project" || variables.some((name) => name in process.env && !(name in base));
  const names = new Set(config?.servers.filter(needsHere).map(({ name }) => name));
  return found.filter((each) => !isInDaemon(each) || !names.has(each.status.name));
}

function checkTarget([first, ...others]: readonly Found[], flags: ToolFlags): void {
  if (!first) return;
  const name = oneLine(first.status.name);
  if (others.length > 0) {
    const places = [first, ...others].map(({ upkeep }) => upkeep.label).join(", ");
    throw new CommandError(EXIT.usage, `"${name}" runs in ${places}`, "Choose one with --pid.");
  }
  if (flags.config !== undefined)
    warn(`Using the "${name}" that ${first.upkeep.label} runs. Add --standalone to start the one in ${flags.config}.`);
}

function checkEnabled({ name, settings }: ServerSpec): void {
  if (settings.enabled) return;
  throw new CommandError(EXIT.failed, `"${oneLine(name)}" is switched off in the config`, "Enable it there first.");
}

function remoteToolbox(found: Found): Toolbox {
  const { upkeep, status } = found;
  return {
    name: status.name,
    host: upkeep.label,
    activity: () => "",
    list: () => askBytes(upkeep, { method: "GET", path: `${pathOf(found)}/tools`, silenceMs: SILENCE_MS.start }),
    async call({ json: body }, onProgress) {
      const path = `${pathOf(found)}/call`;
      try {
        return await askBytes(upkeep, { method: "POST", path, silenceMs: SILENCE_MS.stream, body, onProgress });
      } catch (error) {
        if (!(error instanceof CommandError) || error.exitCode !== EXIT.noUpkeep) throw error;
        throw new CommandError(error.exitCode, error.message, "The call may have run. Check before repeating it.");
      }
    },
  };
}
