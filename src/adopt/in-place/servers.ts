// Reads the local servers behind adopted entries, so that `doctor` can try them.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import type { ClientEntry, ClientFile } from "../../config/dialects/read.ts";
import { readEntry } from "../../config/entry.ts";
import type { ServerSpec } from "../../config/settings.ts";
import { type Environment, wholeEnvironment } from "../../config/variables/environment.ts";
import { withCommandLine } from "../command-line.ts";
import { isEnabled, lacksOnlyVariables } from "../obstacles.ts";
import { adoptedCallOf } from "../upkeep-call.ts";

/** A server that several clients have is returned once. One whose name is `taken` gets its client's appended. */
export function adoptedServers(files: readonly ClientFile[], env: Environment, taken: readonly string[]): ServerSpec[] {
  const servers = new Map<string, ServerSpec>();
  const isTaken = (name: string) => taken.includes(name) || [...servers.values()].some((spec) => spec.name === name);
  for (const file of files) {
    for (const source of file.entries) {
      let name = source.name;
      for (let count = 1; isTaken(name); count++) name = `${source.name}-${count === 1 ? file.dialect.id : count}`;
      const spec = serverOf(name, source, file.path, env);
      const key = JSON.stringify([source.name, source.project, spec?.definition]);
      if (spec && !servers.has(key)) servers.set(key, spec);
    }
  }
  return [...servers.values()];
}

function serverOf(name: string, source: ClientEntry, file: string, env: Environment): ServerSpec | undefined {
  const { entry, project, unapproved } = source;
  const words = adoptedCallOf(entry)?.command ?? [];
  const wouldRun = isEnabled(source) && !unapproved && (project === undefined || existsSync(project));
  if (words.length === 0 || !wouldRun) return undefined;
  const spec = readEntry(name, withCommandLine(entry, words), { env, folder: project ?? dirname(file), project, file });
  // Many clients pass on their whole environment, and the server may depend on that.
  if (spec.launch.kind === "command") return { ...spec, launch: { ...spec.launch, baseEnv: wholeEnvironment(env) } };
  // Any other entry that upkeep can't read uses a feature of its client, and is not known to be broken.
  return lacksOnlyVariables(spec, process.cwd(), env) ? spec : undefined;
}
