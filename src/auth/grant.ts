import { matchesGlob } from "../base/glob.ts";
import type { Allowance } from "../config/keys/grant-fields.ts";

export type { Allowance };

export interface GrantTerms {
  readonly allow: readonly Allowance[];
  /** Whether these allowances are limited to tools with `readOnlyHint`. */
  readonly readOnly?: boolean;
}

/** The servers and tools that a token may use. */
export class Grant {
  readonly #rules: readonly (Allowance & { readonly readOnly: boolean })[];

  /** Several terms add up, and the `readOnly` of each holds for its own allowances alone. */
  constructor(terms: readonly GrantTerms[]) {
    this.#rules = terms.flatMap(({ allow, readOnly = false }) => allow.map((each) => ({ ...each, readOnly })));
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
    return this.#rules.some((rule) => !rule.readOnly && rule.tool === undefined && matchesGlob(server, rule.server));
  }

  /** Goes by the tool's name. With "if read-only", the caller must check the tool's `readOnlyHint`. */
  allowsTool(server: string, tool: string): boolean | "if read-only" {
    let allowed: false | "if read-only" = false;
    for (const rule of this.#rules) {
      if (!matchesGlob(server, rule.server) || (rule.tool !== undefined && !matchesGlob(tool, rule.tool))) continue;
      if (!rule.readOnly) return true;
      allowed = "if read-only";
    }
    return allowed;
  }
}
