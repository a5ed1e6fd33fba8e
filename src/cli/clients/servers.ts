// Reads the local servers behind clients' `wrap` entries, so that a command can start its own copy of one.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { withCommandLine } from "../../adopt/command-line.ts";
import { lacksOnlyVariables } from "../../adopt/obstacles.ts";
import { startsDirectly, upkeepCallOf } from "../../adopt/upkeep-call.ts";
import { readEntry } from "../../config/entry.ts";
import { applyLayer } from "../../config/layers.ts";
import type { ServerSpec } from "../../config/settings.ts";
import { wholeEnvironment } from "../../config/variables/environment.ts";
import { settingsOfWrap } from "./arguments.ts";
import type { WrappedEntry } from "./wrapped.ts";

export interface WrappedServers {
  readonly specs: readonly ServerSpec[];
  /** The entries that only their client may or can start, each with a sentence that says why. */
  readonly skipped: readonly { readonly name: string; readonly reason: string }[];
}

interface Options {
  /** A server with one of these names gets its client's name appended. */
  readonly taken: readonly string[];
  /** Whether the user asked for these entries by name. */
  readonly named: boolean;
}

const USE_CLIENT = "Open its client, and see `upkeep status`.";

/** A server that several clients have is returned once. */
export function wrappedServers(entries: readonly WrappedEntry[], { taken, named }: Options): WrappedServers {
  const servers = new Map<string, ServerSpec>();
  const skipped = new Map<string, { name: string; reason: string }>();
  const isTaken = (name: string) => taken.includes(name) || [...servers.values()].some((spec) => spec.name === name);
  for (const wrapped of entries) {
    const { source, file } = wrapped;
    let name = source.name;
    for (let count = 1; isTaken(name); count++) name = `${source.name}-${count === 1 ? file.dialect.id : count}`;
    const outcome = obstacleOf(wrapped, named) ?? serverOf(name, wrapped);
    if (typeof outcome === "string") {
      skipped.set(JSON.stringify([source.name, outcome]), { name: source.name, reason: outcome });
      continue;
    }
    const { env = {}, cwd } = source.entry;
    const key = JSON.stringify([source.name, source.project, outcome.definition, env, cwd]);
    if (!servers.has(key)) servers.set(key, outcome);
  }
  return { specs: [...servers.values()], skipped: [...skipped.values()] };
}

function obstacleOf({ source, call, file, inAdoptedFile }: WrappedEntry, named: boolean): string | undefined {
  const { project, unapproved } = source;
  if (call.command.length === 0) return `It is not a local server. ${USE_CLIENT}`;
  if (unapproved) return "You have not approved it in its client.";
  if (project !== undefined && !existsSync(project)) return "Its project's folder is gone.";
  if (!startsDirectly(call)) return `Another program starts its upkeep. To run that, add --config ${file.path}.`;
  if (inAdoptedFile) return undefined;
  if (project !== undefined) return `A project's file may name any program. To run it, add --config ${file.path}.`;
  return named ? undefined : `Its file has not been adopted. \`upkeep doctor ${source.name}\` tries it.`;
}

/** Returns the server, or else why upkeep can't read its entry. */
function serverOf(name: string, { source: { entry, project }, file, call }: WrappedEntry): ServerSpec | string {
  const { env } = process;
  const layer = settingsOfWrap(call.args);
  if (!layer) return `Its flags can't be read here. ${USE_CLIENT}`;
  const context = { env, folder: project ?? dirname(file.path), project, file: file.path };
  const read = readEntry(name, withCommandLine(entry, upkeepCallOf(entry)?.command ?? []), context);
  const spec = { ...read, settings: applyLayer(read.settings, layer) };
  // Many clients pass on their whole environment, and the server may depend on that.
  if (spec.launch.kind === "command") return { ...spec, launch: { ...spec.launch, baseEnv: wholeEnvironment(env) } };
  // Any other entry that upkeep can't read is not known to be broken.
  return lacksOnlyVariables(spec, process.cwd(), env) ? spec : `It uses a feature of its client. ${USE_CLIENT}`;
}
