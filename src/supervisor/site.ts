import type { Clock } from "../base/clock.ts";
import type { Redact } from "../base/redact.ts";
import type { Launch, Settings } from "../config/settings.ts";
import type { ProbeStyle } from "../lifecycle/probes.ts";
import type { Era } from "../protocol/eras.ts";
import type { Catalog } from "./catalog.ts";
import type { Journal } from "./journal.ts";
import type { Client, Notice } from "./parties.ts";
import type { Runtime } from "./runtime.ts";
import type { StartGate } from "./start-gate.ts";

/** What a server has shown of itself, kept from one connection to the next. */
export interface Memory {
  era?: Era;
  /** Its URL answered only the older HTTP+SSE. */
  sse?: boolean;
  probe: ProbeStyle;
}

/** What all the parts of one server share. */
export interface ServerSite {
  readonly name: string;
  readonly launch: Launch;
  readonly settings: Settings;
  readonly runtime: Runtime;
  readonly clock: Clock;
  readonly gate: StartGate;
  readonly redact: Redact;
  readonly journal: Journal;
  readonly memory: Memory;
}

/** What the instances of one pool share. */
export interface Site extends ServerSite {
  readonly catalog: Catalog;
  /** The one client that these instances serve; undefined where they are shared. */
  readonly owner: () => Client | undefined;
  /** Takes a notification that belongs to no call. */
  readonly announce: (notice: Notice) => void;
}
