import type { Clock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import type { CommandLaunch, UrlLaunch } from "../config/settings.ts";
import type { Store } from "../store/store.ts";
import type { TransportName } from "../transports/name.ts";
import type { SecureContexts, Transport, TransportEvents, TransportOptions } from "../transports/transport.ts";
import type { Audit } from "./audit.ts";

export type Open = (transport: TransportName, options: TransportOptions, events: TransportEvents) => Transport;

/** Keeps replicas from restarting a server at the same time. */
export interface RestartTurns {
  /** Calls `restart` in this process's turn, which lasts until that resolves, unless `signal` is aborted first. */
  run(server: string, signal: AbortSignal, restart: () => Promise<void>): Promise<void>;
}

/** Everything that the supervisor takes from the world outside it. A simulation replaces it all. */
export interface Runtime {
  readonly clock: Clock;
  readonly random: () => number;
  readonly logger: Logger;
  /** Holds cached catalogs, pins and named tokens. Without one, pins last as long as the process. */
  readonly store?: Store;
  /** Where OAuth tokens are kept, and the config that `upkeep login` reads by default. Without it, no token is sent. */
  readonly logins?: { readonly store: Store; readonly defaultConfig: string };
  /** Where managed installs are kept. Without it, every entry runs as written. */
  readonly home?: string;
  /** Masked in the output of every server, beside its own secrets. */
  readonly secrets?: readonly string[];
  /** Its dedicated servers take either era, as another upkeep does, and so are spoken to in their client's own. */
  readonly speaksBothEras?: boolean;
  /** Set while the config has `audit`, which a reload may change. */
  audit?: Audit;
  /** Set by a replica, as it takes over the fleet. */
  restartTurns?: RestartTurns;
  readonly secureContexts?: SecureContexts;
  readonly load?: typeof loadTransports;
}

/** Imports only the transports that a server needs: the HTTP client alone is 20 MB. */
export async function loadTransports(launch: CommandLaunch | UrlLaunch): Promise<Open> {
  if (launch.kind === "command") {
    const { openStdio } = await import("../transports/stdio/transport.ts");
    return (_, options, events) => openStdio(launch, options, events);
  }
  const { openStreamable } = await import("../transports/http/streamable.ts");
  const { openSse } = await import("../transports/http/sse.ts");
  return (transport, options, events) => (transport === "sse" ? openSse : openStreamable)(launch, options, events);
}
