import type { GivenSettings } from "../schema.ts";
import type { Syntax } from "../syntax/document.ts";
import type { DialectId } from "./detect.ts";
import type { IsDisabled } from "./disabled.ts";
import type { Draft } from "./draft.ts";
import type { PlaceholderConverter } from "./placeholder-syntax.ts";

export interface DialectInfo {
  readonly id: DialectId;
  /** The client's display name. */
  readonly label: string;
  readonly syntax: Syntax;
}

/** How one client writes its servers. */
export interface Dialect extends DialectInfo {
  readonly convertPlaceholders: PlaceholderConverter;
  /** A file beside the config, from which the client takes the values of placeholders. */
  readonly variablesFile?: string;
  /** The client's own defaults, where upkeep's would be stricter. */
  readonly defaults?: GivenSettings;
  readonly isDisabled?: IsDisabled;
  /** Whether the client would ask the user before it starts the server. */
  readonly isUnapproved?: IsDisabled;
  /** Rewrites the client's own keys as upkeep's. `config` is the whole file. */
  translate?(draft: Draft, config: Readonly<Record<string, unknown>>): void;
}
