import { globPattern } from "../base/glob.ts";

/** Both are globs. Without `tool` it is the whole server: its resources, prompts and logs too. */
export interface Allowance {
  readonly server: string;
  readonly tool?: string;
}

/** A client chooses the name that is matched, and a glob with several stars is slow on a very long one. */
const MAX_TOOL_NAME = 256;

/** What a token may reach. */
export class Grant {
  /** Of tools, only those with `readOnlyHint`. */
  readonly readOnly: boolean;
  readonly #rules: readonly { readonly server: RegExp; readonly tool: RegExp | undefined }[];

  constructor(allow: readonly Allowance[], readOnly: boolean) {
    this.readOnly = readOnly;
    this.#rules = allow.map(({ server, tool }) => ({
      server: globPattern([server]),
      tool: tool === undefined ? undefined : globPattern([tool]),
    }));
  }

  /** Whether it may know that the server exists. */
  reaches(server: string): boolean {
    return this.#rules.some((rule) => rule.server.test(server));
  }

  /** Whether it may read the server's resources and prompts. */
  reads(server: string): boolean {
    return this.#rules.some((rule) => !rule.tool && rule.server.test(server));
  }

  /** Whether nothing of the server is withheld, so that what upkeep can't judge may pass too. */
  isUnlimitedOn(server: string): boolean {
    return !this.readOnly && this.reads(server);
  }

  /** By its name alone: `readOnly` is a further condition. */
  namesTool(server: string, tool: string): boolean {
    const matches = (glob: RegExp | undefined) => !glob || (tool.length <= MAX_TOOL_NAME && glob.test(tool));
    return this.#rules.some((rule) => rule.server.test(server) && matches(rule.tool));
  }
}
