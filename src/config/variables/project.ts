// The project of a process that a client has started.
import { homedir } from "node:os";
import { parse } from "node:path";
import { isProjectVariable } from "./environment.ts";

/** A client names its project in a variable, or else starts its servers there. */
export function ownProject(): string | undefined {
  const named = Object.entries(process.env).find(([name, value]) => value && isProjectVariable(name))?.[1];
  try {
    return asProject(named ?? process.cwd());
  } catch {
    // The folder has been deleted.
    return undefined;
  }
}

/** A client that has no project open starts its servers in the root or the home folder. */
export const asProject = (folder: string): string | undefined =>
  folder === homedir() || folder === parse(folder).root ? undefined : folder;
