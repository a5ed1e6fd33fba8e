import type { Logger } from "../base/logger.ts";
import type { FleetSettings, ServerSpec } from "../config/settings.ts";
import type { History } from "../history/history.ts";
import type { ListenOptions } from "../host/http/listen.ts";
import type { ConfigFile } from "../host/reload.ts";
import type { Fleet } from "../supervisor/fleet.ts";

/** A fleet that `startUpkeep` creates and closes. It gets a control socket, log files and saved history. */
export interface NewFleet {
  /** How `upkeep status` names this process, such as "wrap". */
  readonly command: string;
  readonly logger: Logger;
  readonly settings: FleetSettings;
  readonly servers: readonly ServerSpec[];
  /** The file that the servers came from. It is reloaded whenever it changes. */
  readonly configFile?: ConfigFile;
  /** Whether catalogs, pins and named tokens are kept in the store. */
  readonly persistent?: boolean;
  /** Each server belongs to one client, and starts when that client connects. */
  readonly dedicated?: boolean;
  /** Clients bring their own workspaces, so a server that depends on one waits for a client. */
  readonly clientWorkspaces?: boolean;
}

/** A fleet that the caller runs and closes. Nothing is written to disk for it. */
export interface ExistingFleet {
  readonly fleet: Fleet;
  readonly history: History;
}

export interface HttpOptions extends ListenOptions {
  /** How long a replica goes on serving after /readyz has begun to fail. */
  readonly drainDelay?: number;
}

/** The ways in for clients. The daemon uses neither, and connects its own sockets to the gateway. */
export interface Frontends {
  readonly http?: HttpOptions;
  /** Serves one client on stdin and stdout: the named server, or else all of them merged. */
  readonly stdio?: { readonly server?: string };
}
