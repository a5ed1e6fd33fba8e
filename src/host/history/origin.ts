// History is saved by a server's name, which servers of different clients, projects and configs may share.
import { resolve } from "node:path";
import { shortDigest } from "../../base/digest.ts";
import { ownProject } from "../../config/variables/project.ts";
import { isObject } from "../../protocol/json.ts";
import type { StdioFrontend } from "../stdio.ts";

/** What stays the same when an upkeep process is started again. */
export interface Origin {
  readonly command?: string;
  readonly config?: string;
  /** This and `client` are set only in a process that a client has started. */
  readonly project?: string;
  /** A digest of the client's name, which is not masked and may be of any length. Absent until it has given one. */
  readonly client?: string;
}

export function originOf(
  command: string | undefined,
  configFile: string | undefined,
  stdio: StdioFrontend | undefined,
): Origin {
  const config = configFile && resolve(configFile);
  const name = stdio?.clientName();
  return { command, config, project: stdio && ownProject(), client: name ? shortDigest(name) : undefined };
}

/** A record that does not say where it is from, such as an earlier release's, may be from anywhere. */
export function mayBeFrom(own: Origin | undefined, saved: unknown): boolean {
  if (!own || !isObject(saved)) return true;
  const isSameClient = own.client === undefined || (saved.client ?? own.client) === own.client;
  return isSameClient && saved.command === own.command && saved.config === own.config && saved.project === own.project;
}
