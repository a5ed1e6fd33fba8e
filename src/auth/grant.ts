import { matchesGlob } from "../base/glob.ts";

/** Both are globs. Without `tool` it is the whole server: its resources, prompts and logs too. */
export interface Allowance {
  readonly server: string;
  readonly tool?: string;
}

/** What a token may reach. */
export class Grant {
  /** Of tools, only those with `readOnlyHint`. */
  readonly readOnly: boolean;
  readonly #rules: readonly Allowance[];

  constructor(allow: readonly Allowance[], readOnly: boolean) {
    this.readOnly = readOnly;
    this.#rules = allow;
  }

  /** Whether it may know that the server exists. */
  reaches(server: string): boolean {
    return this.#rules.some((rule) => matchesGlob(server, rule.server));
  }

  /** Whether it may read the server's resources and prompts. */
  reads(server: string): boolean {
    return this.#rules.some((rule) => rule.tool === undefined && matchesGlob(server, rule.server));
  }

  /** Whether nothing of the server is withheld, so that what upkeep can't judge may pass too. */
  isUnlimitedOn(server: string): boolean {
    return !this.readOnly && this.reads(server);
  }

  /** By its name alone: `readOnly` is a further condition. */
  namesTool(server: string, tool: string): boolean {
    return this.#rules.some((rule) => matchesGlob(server, rule.server) && matchesGlob(tool, rule.tool ?? "*"));
  }
}
