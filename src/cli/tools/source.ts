import type { Command } from "commander";
import { oneLine } from "../../base/text.ts";
import { DEFAULT_FLEET_SETTINGS, type ServerSpec } from "../../config/settings.ts";
import { baseEnvironment } from "../../config/variables/environment.ts";
import { CommandError, EXIT } from "../exit.ts";
import { type ConfigFlags, findConfig, withConfigFlag } from "../local/config.ts";
import { callApiRaw, IDLE_TIMEOUT_MS } from "../remote/client.ts";
import { findServersIfAny, pathOf, type RemoteFlags, type RunningServer, withRemoteFlags } from "../remote/find.ts";
import { noSuchServer } from "../suggest.ts";
import { warn } from "../view/print.ts";
import type { ToolSource } from "./types.ts";

export interface ToolFlags extends RemoteFlags, ConfigFlags {
  readonly standalone?: boolean;
}

export interface Wanted {
  /** Undefined for every server. */
  readonly name: string | undefined;
  readonly toCall: boolean;
}

export function withToolFlags(command: Command): Command {
  return withConfigFlag(withRemoteFlags(command)).option(
    "--standalone",
    "start the server from the config, even if an upkeep process runs one of that name",
  );
}

/** Calls `use` with the servers of running upkeep processes, and with the configured servers that none of them runs. */
export async function withToolSources(
  wanted: Wanted,
  flags: ToolFlags,
  use: (sources: ToolSource[]) => Promise<void>,
): Promise<void> {
  const namesProcess = flags.url !== undefined || flags.pid !== undefined;
  if (namesProcess && (flags.standalone || flags.config !== undefined)) {
    const message = "--url and --pid name an upkeep process, but --config and --standalone start the server here";
    throw new CommandError(EXIT.usage, message, "Leave out one or the other.");
  }
  const everywhere = flags.standalone ? [] : await findServersIfAny(flags);
  const found = namesProcess ? everywhere : await usableFromHere(everywhere);
  const isRunning = (name: string | undefined) => found.some(({ status }) => status.name === name);
  // A file given with --config is always read, so that a typo in its path is reported.
  const needsConfig = flags.config !== undefined || !(namesProcess || isRunning(wanted.name));
  const config = needsConfig ? await findConfig(flags) : undefined;
  const configured = config?.servers ?? [];

  const inScope = ({ status }: RunningServer) =>
    flags.config === undefined || configured.some(({ name }) => name === status.name);
  const running = found.filter((each) =>
    wanted.name === undefined ? each.status.state !== "stopped" && inScope(each) : each.status.name === wanted.name,
  );
  const specs = configured.filter(
    ({ name, settings }) => !isRunning(name) && (wanted.name === undefined ? settings.enabled : name === wanted.name),
  );
  if (wanted.name !== undefined && running.length + specs.length === 0) {
    const known = [...found.map(({ status }) => status.name), ...configured.map(({ name }) => name)];
    if (namesProcess || flags.config !== undefined) throw noSuchServer(wanted.name, known);
    specs.push(await (await import("./adopted.ts")).adoptedServer(wanted.name, known));
  }
  if (wanted.toCall) checkTarget(running, flags);
  specs.forEach(checkEnabled);

  const remote = running.map(remoteSource);
  if (specs.length === 0) return use(remote);
  const { withLocalSources } = await import("./local-source.ts");
  const settings = config?.settings ?? DEFAULT_FLEET_SETTINGS;
  return withLocalSources(settings, specs, wanted.toCall, (own) => use([...remote, ...own]));
}

/** The daemon has neither this command's folder nor its variables, so a server that needs them is started here. */
async function usableFromHere(found: RunningServer[]): Promise<RunningServer[]> {
  const isInDaemon = ({ upkeep: { identity } }: RunningServer) =>
    "command" in identity && identity.command === "daemon";
  if (!found.some(isInDaemon)) return found;
  // The daemon goes on with the last good config, and so can this command.
  const config = await findConfig({}).catch(() => undefined);
  const base = baseEnvironment(process.env);
  const needsHere = ({ settings, variables }: ServerSpec) =>
    settings.isolation === "project" || variables.some((name) => name in process.env && !(name in base));
  const names = new Set(config?.servers.filter(needsHere).map(({ name }) => name));
  return found.filter((each) => !isInDaemon(each) || !names.has(each.status.name));
}

function checkTarget([first, ...others]: readonly RunningServer[], flags: ToolFlags): void {
  if (!first) return;
  const name = oneLine(first.status.name);
  if (others.length > 0) {
    const processes = [first, ...others].map(({ upkeep }) => upkeep.label).join(", ");
    throw new CommandError(EXIT.usage, `"${name}" runs in ${processes}`, "Choose one with --pid.");
  }
  if (flags.config !== undefined)
    warn(`Using the "${name}" that ${first.upkeep.label} runs. Add --standalone to start the one in ${flags.config}.`);
}

function checkEnabled({ name, settings }: ServerSpec): void {
  if (settings.enabled) return;
  throw new CommandError(EXIT.failed, `"${oneLine(name)}" is switched off in the config`, "Enable it there first.");
}

function remoteSource(found: RunningServer): ToolSource {
  const { upkeep, status } = found;
  return {
    name: status.name,
    host: upkeep.label,
    activity: () => "",
    list: () =>
      callApiRaw(upkeep, { method: "GET", path: `${pathOf(found)}/tools`, idleTimeoutMs: IDLE_TIMEOUT_MS.start }),
    async call({ json: body }, onProgress) {
      const path = `${pathOf(found)}/call`;
      try {
        return await callApiRaw(upkeep, {
          method: "POST",
          path,
          idleTimeoutMs: IDLE_TIMEOUT_MS.stream,
          body,
          onProgress,
        });
      } catch (error) {
        if (!(error instanceof CommandError) || error.exitCode !== EXIT.noUpkeep) throw error;
        throw new CommandError(error.exitCode, error.message, "The call may have run. Check before repeating it.");
      }
    },
  };
}
