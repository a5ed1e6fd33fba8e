import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { clientFileCandidates, type SearchContext } from "../config/dialects/locations.ts";
import { type ClientFile, readClientFile, type Where } from "../config/dialects/read.ts";
import { ConfigError } from "../config/error.ts";

/** A file that could not be read or written, and was left as it is. */
export interface FileProblem {
  readonly path: string;
  readonly message: string;
  readonly hint: string;
}

export interface FoundConfigs {
  /** Only files that list at least one server are included. */
  readonly files: readonly ClientFile[];
  readonly problems: readonly FileProblem[];
}

/** Reads the configs of the user's clients and of the current folder. It changes and starts nothing. */
export function findClientConfigs(where: Partial<SearchContext> = {}): Promise<FoundConfigs> {
  return readClientConfigs(clientFilePaths(where), where.home, where);
}

export function clientFilePaths(where: Partial<SearchContext> = {}): string[] {
  const here = { home: homedir(), cwd: process.cwd(), platform: process.platform, env: process.env };
  const paths = clientFileCandidates({ ...here, ...where }).map(({ path }) => path);
  // Some clients make an empty file on their first start.
  const hasContent = (path: string) => existsSync(path) && statSync(path).size > 0;
  return paths.filter(hasContent);
}

/** If several paths lead to the same file, it is read once. */
export async function readClientConfigs(paths: readonly string[], home?: string, where?: Where): Promise<FoundConfigs> {
  const files: ClientFile[] = [];
  const problems: FileProblem[] = [];
  const seen = new Set<string>();
  for (const path of paths.map((given) => resolve(given))) {
    const real = realPath(path);
    if (seen.has(real)) continue;
    seen.add(real);
    try {
      files.push(await readClientFile(path, home, where));
    } catch (error) {
      problems.push(problemOf(path, error));
    }
  }
  return { files: files.filter(({ entries }) => entries.length > 0), problems };
}

export const realPath = (path: string): string => (existsSync(path) ? realpathSync(path) : path);

export function problemOf(path: string, error: unknown): FileProblem {
  if (!(error instanceof ConfigError)) throw error;
  return { path, message: error.message, hint: error.hint };
}
