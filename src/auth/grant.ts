import { matchesGlob } from "../base/glob.ts";

/** Both fields are globs. Without `tool`, the whole server is allowed: its resources, prompts and logs too. */
export interface Allowance {
  readonly server: string;
  readonly tool?: string;
}

/** The servers and tools that a token may use. */
export class Grant {
  /** Whether the token is limited to tools with `readOnlyHint`. */
  readonly readOnly: boolean;
  readonly #rules: readonly Allowance[];

  constructor(allow: readonly Allowance[], readOnly: boolean) {
    this.readOnly = readOnly;
    this.#rules = allow;
  }

  /** Whether the token may know that the server exists. */
  canSee(server: string): boolean {
    return this.#rules.some((rule) => matchesGlob(server, rule.server));
  }

  /** Whether the token may read the server's resources and prompts. */
  canRead(server: string): boolean {
    return this.#rules.some((rule) => rule.tool === undefined && matchesGlob(server, rule.server));
  }

  /** Whether the token has full access to the server, which includes methods that upkeep doesn't know. */
  isUnlimitedOn(server: string): boolean {
    return !this.readOnly && this.canRead(server);
  }

  /** Checks only the tool's name. The caller must also check `readOnly`. */
  allowsToolName(server: string, tool: string): boolean {
    return this.#rules.some((rule) => matchesGlob(server, rule.server) && matchesGlob(tool, rule.tool ?? "*"));
  }
}
