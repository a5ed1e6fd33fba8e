import type { Clock, Timer } from "../../base/clock.ts";
import type { ServerSpec, Workspace } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Json } from "../../protocol/json.ts";
import type { ClientWorkspace } from "../client.ts";
import type { Project } from "../pool/context.ts";
import type { Pool } from "../pool/pool.ts";
import { changeBetween } from "../pool/reload-diff.ts";

/** For an instance that nobody may want again, where the config has no `idleTimeout`. */
export const UNWANTED_MS = 600_000;

/** What the pools of places need from their server. */
export interface PlaceHost {
  readonly clock: Clock;
  /** For clients who read the entry as upkeep itself does. */
  readonly shared: Pool;
  spec(): ServerSpec;
  make(spec: ServerSpec, project: Project | undefined): Pool;
  dismiss(pool: Pool): void;
  moved(clientId: string, from: Pool, to: Pool): void;
}

/** The pool for one set of values, folder and roots. */
interface ScopedPool {
  readonly key: string;
  readonly place: Workspace;
  readonly pool: Pool;
  clients: number;
  /** Runs while it has no clients. */
  expiry?: Timer;
}

interface Assignment {
  readonly place: ClientWorkspace;
  readonly roots: Json | undefined;
  readonly pool: Pool;
  readonly branch?: ScopedPool;
}

export const dependsOnPlace = ({ settings, variables }: ServerSpec): boolean =>
  settings.isolation === "project" || variables.length > 0;

/** Roots from the config outrank a client's. */
export const takesRoots = ({ isolation, roots }: ServerSpec["settings"]): boolean => isolation === "project" && !roots;

/** The entry as a client reads it. Only `PATH` and the variables that it names are taken from the client. */
export function readAt(spec: ServerSpec, { folder, env }: Workspace): ServerSpec {
  const named = Object.entries(env).filter(([name]) => name === "PATH" || spec.variables.includes(name));
  return spec.adapt?.({ folder, env: Object.fromEntries(named) }) ?? spec;
}

/** Gives the clients of each place one pool, which starts no process until it is used. */
export class WorkspacePools {
  readonly #host: PlaceHost;
  readonly #branches = new Map<string, ScopedPool>();
  readonly #seats = new Map<string, Assignment>();

  constructor(host: PlaceHost) {
    this.#host = host;
  }

  get pools(): Pool[] {
    return [...this.#branches.values()].map(({ pool }) => pool);
  }

  poolOf(clientId: string, place: ClientWorkspace): Pool {
    const seat = this.#seats.get(clientId);
    if (seat && seat.roots === place.roots) return seat.pool;
    return place.hasLeft ? this.#host.shared : this.#seat(clientId, place);
  }

  /** Before a pool at rest is started: drops pools without clients if it must. Returns the fault if there is no room. */
  makeRoom(maxClients: number): Fault | undefined {
    const isFull = () => this.pools.filter(({ isAtRest }) => !isAtRest).length >= maxClients;
    for (const branch of this.#branches.values()) if (branch.clients === 0 && isFull()) this.#drop(branch);
    if (!isFull()) return undefined;
    return {
      kind: "overloaded",
      message: `${maxClients} projects or sets of variables have an instance already (maxClients)`,
      hint: "Close a client, set idleTimeout, or raise maxClients.",
    };
  }

  release(clientId: string): void {
    const seat = this.#seats.get(clientId);
    this.#seats.delete(clientId);
    if (seat?.branch) this.#leave(seat.branch);
  }

  /** After a reload. `keep`: the same things tell places apart, so their pools can follow the entry. */
  reconfigure(keep: boolean, follow: (pool: Pool, spec: ServerSpec) => void): void {
    for (const branch of this.#branches.values()) {
      if (keep) follow(branch.pool, readAt(this.#host.spec(), branch.place));
      else this.#drop(branch);
    }
    for (const [clientId, { place }] of [...this.#seats]) this.#seat(clientId, place);
  }

  /** The pools are their server's to close. */
  close(): void {
    for (const { expiry } of this.#branches.values()) expiry?.cancel();
    this.#seats.clear();
  }

  #seat(clientId: string, place: ClientWorkspace): Pool {
    const before = this.#seats.get(clientId);
    const branch = this.#branchFor(place, before?.pool);
    const pool = branch?.pool ?? this.#host.shared;
    if (branch) branch.clients++;
    branch?.expiry?.cancel();
    this.#seats.set(clientId, { place, roots: place.roots, pool, branch });
    if (before && before.pool !== pool) this.#host.moved(clientId, before.pool, pool);
    if (before?.branch) this.#leave(before.branch);
    return pool;
  }

  #branchFor(place: ClientWorkspace, forerunner: Pool | undefined): ScopedPool | undefined {
    const spec = this.#host.spec();
    const { folder, env } = place;
    if (!dependsOnPlace(spec) && env.PATH === undefined) return undefined;
    const roots = takesRoots(spec.settings) ? place.roots : undefined;
    const project = spec.settings.isolation === "project" ? { folder, roots } : undefined;
    const key = JSON.stringify([spec.variables.map((name) => env[name]), env.PATH, project]);
    const known = this.#branches.get(key);
    if (known) return known;
    const reading = readAt(spec, place);
    if (!project && changeBetween(spec, reading) === "none") return undefined;
    const pool = this.#host.make(reading, project);
    // Until the server says otherwise, so that a client that moves sees no change that isn't one.
    if (forerunner) pool.catalog.inherit(forerunner.catalog);
    pool.catalog.refilter(reading.settings.tools, reading.launch.kind === "url");
    pool.open({ listYet: false });
    const branch = { key, place: { folder, env }, pool, clients: 0 };
    this.#branches.set(key, branch);
    return branch;
  }

  /** A pool that is running outlasts its last client for a while, since windows are reloaded and reopened. */
  #leave(branch: ScopedPool): void {
    if (--branch.clients > 0 || this.#branches.get(branch.key) !== branch) return;
    const { idleTimeout = UNWANTED_MS } = this.#host.spec().settings;
    if (branch.pool.isAtRest || branch.pool.isOrderedOff) this.#drop(branch);
    else branch.expiry = this.#host.clock.after(idleTimeout, () => this.#drop(branch));
  }

  #drop({ key, pool, expiry }: ScopedPool): void {
    expiry?.cancel();
    this.#branches.delete(key);
    this.#host.dismiss(pool);
  }
}
