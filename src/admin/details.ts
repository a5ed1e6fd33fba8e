// The `details` event of /api/events: what the dashboard shows beside the statuses, and what nothing reports as it changes.
import { resolve } from "node:path";
import { shortDigest } from "../base/digest.ts";
import { oneLine } from "../base/text.ts";
import { asProject, ownProject } from "../config/variables/project.ts";
import type { Listener } from "../gateway/session/broadcast.ts";
import { Body } from "../protocol/body.ts";
import { ownConfigFile, upkeepHome } from "../store/home.ts";
import type { Listing } from "../supervisor/catalog/catalog.ts";
import { estimateTokens } from "../supervisor/catalog/tokens.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server/server.ts";
import type { ReplicaSource, Replication } from "./replicas.ts";
import type { Role } from "./roles.ts";

export interface ConnectedClient {
  /** The name that the client gave itself. */
  name: string;
  /** The folder that it works in, where upkeep knows it. */
  project?: string;
}

export interface ServerDetails {
  name: string;
  /** The different clients that are connected, up to 8. Empty for a monitor token. */
  clients: ConnectedClient[];
  /** Roughly what its listing of tools adds to each request to a model. */
  tokens?: number;
  memoryBytes?: number;
  stale?: boolean;
}

export interface Details {
  /** As `upkeep status` names the process, such as "wrap". Absent in a program that uses the library. */
  command?: string;
  /** A process that is started again by the same client, in the same folder and with the same config, has the same key. */
  key: string;
  /** Absent for a monitor token. `isDefault` means that it is the file which `upkeep add` edits. */
  config?: { path: string; isDefault: boolean };
  servers: ServerDetails[];
  replication?: Replication;
}

export interface DetailSources {
  readonly command?: string;
  readonly configFile?: string;
  /** Whether the process serves one client on stdin and stdout, and so was started by that client. */
  readonly isOnStdio?: boolean;
  readonly clients?: ReadonlySet<Listener>;
  /** Set where this process is one of several replicas. */
  readonly replica?: ReplicaSource;
}

const MAX_CLIENTS = 8;
const MAX_NAME = 64;
const MEASURE_MS = 5_000;

/** A listing keeps its entries for as long as they look the same. */
const tokenCounts = new WeakMap<Listing["entries"], number>();

/** Gathers the details for one event stream, which polls it. */
export class DetailsReader {
  readonly #fleet: Fleet;
  readonly #sources: DetailSources;
  readonly #role: Role;
  readonly #project: string | undefined;
  #measureAt = -Infinity;
  #sent = "";
  /** The client on stdin. It is remembered, so that the key does not change as the process stops. */
  #owner: string | undefined;

  constructor(fleet: Fleet, sources: DetailSources, role: Role) {
    this.#fleet = fleet;
    this.#sources = sources;
    this.#role = role;
    this.#project = sources.isOnStdio ? ownProject() : undefined;
  }

  /** Returns undefined if nothing has changed since the last time. */
  take(): Details | undefined {
    const now = this.#fleet.runtime.clock.now();
    if (now >= this.#measureAt) {
      this.#measureAt = now + MEASURE_MS;
      void this.#fleet.measure();
    }
    const details = this.#read();
    const json = JSON.stringify(details);
    if (json === this.#sent) return undefined;
    this.#sent = json;
    return details;
  }

  #read(): Details {
    const { command, configFile, isOnStdio, replica } = this.#sources;
    const isAdmin = this.#role === "admin";
    const clients = isAdmin ? this.#clients() : [];
    const path = configFile && resolve(configFile);
    if (isOnStdio) this.#owner ??= clients[0]?.client.name;
    const servers = this.#fleet.servers.map((server): ServerDetails => {
      const { name, memoryBytes, stale } = server.status;
      const own = clients.filter(({ only }) => (only ?? name) === name).map(({ client }) => client);
      const different = new Map(own.map((client) => [JSON.stringify(client), client]));
      return {
        name,
        clients: [...different.values()].slice(0, MAX_CLIENTS),
        tokens: tokensOf(server),
        memoryBytes,
        stale,
      };
    });
    return {
      command,
      key: shortDigest(JSON.stringify([command, path, this.#owner, this.#project])),
      config: isAdmin && path ? { path, isDefault: path === ownConfigFile(upkeepHome(process.env)) } : undefined,
      servers,
      replication: replica?.replication,
    };
  }

  /** `only` names the server of a client that is connected to just one. */
  #clients(): { only: string | undefined; client: ConnectedClient }[] {
    const clients = new Map<string, { only: string | undefined; client: ConnectedClient }>();
    for (const { view, client } of this.#sources.clients ?? []) {
      const { info } = client.profile;
      const name = oneLine((info && Body.parse(info).string("name")) ?? "", MAX_NAME);
      const folder = client.workspace?.attached?.folder;
      const entry = { only: view.name, client: { name, project: folder ? asProject(folder) : this.#project } };
      if (name) clients.set(JSON.stringify(entry), entry);
    }
    return [...clients.values()];
  }
}

function tokensOf({ pools }: Server): number | undefined {
  const listing = pools.map(({ catalog }) => catalog.listing("tools")).find(Boolean);
  if (!listing) return undefined;
  if (!tokenCounts.has(listing.entries)) tokenCounts.set(listing.entries, estimateTokens(listing));
  return tokenCounts.get(listing.entries);
}
