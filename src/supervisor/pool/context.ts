import type { Clock } from "../../base/clock.ts";
import type { Redact } from "../../base/redact.ts";
import type { Launch, Settings } from "../../config/settings.ts";
import type { ProbeStyle } from "../../lifecycle/probes.ts";
import type { Era } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Client, ServerNotification } from "../client.ts";
import type { Runtime } from "../runtime.ts";
import type { PoolCredentials } from "../server/credentials.ts";
import type { ServerLog } from "../server/log.ts";
import type { StartGate } from "../start-gate.ts";

/** What a server has shown of itself, kept from one connection to the next. */
export interface LearnedTraits {
  era?: Era;
  /** Its URL answered only the older HTTP+SSE. */
  sse?: boolean;
  probe: ProbeStyle;
}

/** A config entry, as it reads for one pool. A reload replaces these, so read them from the site at each use. */
export interface ResolvedConfig {
  readonly launch: Launch;
  readonly settings: Settings;
  readonly secrets: readonly string[];
  /** See `ServerSpec`. */
  readonly definition?: string;
}

/** The project that a pool serves, under `isolation: "project"`. */
export interface Project {
  readonly folder: string;
  /** Its clients' roots, as they gave them. */
  readonly roots: Json | undefined;
}

/** What a server gives each of its pools. */
export interface ServerContext extends ResolvedConfig {
  readonly name: string;
  /** The config file that it is in, if any. */
  readonly file?: string;
  readonly project?: Project;
  readonly runtime: Runtime;
  readonly clock: Clock;
  readonly gate: StartGate;
  readonly log: ServerLog;
  readonly traits: LearnedTraits;
}

/** What the instances of one pool share. */
export interface PoolContext extends ServerContext {
  readonly redact: Redact;
  readonly login: PoolCredentials;
  readonly catalog: Catalog;
  /** The one client that these instances serve; undefined where they are shared. */
  readonly owner: () => Client | undefined;
  /** Takes a notification that belongs to no call. */
  readonly announce: (notice: ServerNotification) => void;
}
