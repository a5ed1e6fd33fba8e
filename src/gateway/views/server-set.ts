import { Listeners } from "../../base/listeners.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import type { Server } from "../../supervisor/server/server.ts";

/** What a merged view needs of a fleet. */
export type ServerSet = Pick<Fleet, "servers" | "settings" | "runtime" | "listChanges" | "reassignments">;

/**
 * Some of a fleet's servers. A view of them has no alias, routing guess or wait that would reveal the other servers.
 */
export class Subfleet implements ServerSet {
  readonly listChanges: Fleet["listChanges"] = new Listeners();
  readonly reassignments: Fleet["reassignments"] = new Listeners();
  readonly runtime: Fleet["runtime"];
  readonly #fleet: Fleet;
  readonly #includes: (server: string) => boolean;
  readonly #unlisten: readonly (() => void)[];
  #chosen: { readonly from: readonly Server[]; readonly servers: readonly Server[] } | undefined;

  constructor(fleet: Fleet, includes: (server: string) => boolean) {
    this.runtime = fleet.runtime;
    this.#fleet = fleet;
    this.#includes = includes;
    this.#unlisten = [
      fleet.listChanges.add((...event) => this.listChanges.emit(...event)),
      fleet.reassignments.add((...event) => this.reassignments.emit(...event)),
    ];
  }

  get settings(): Fleet["settings"] {
    return this.#fleet.settings;
  }

  /** Returns the same array until the fleet changes, since views cache by its identity. */
  get servers(): readonly Server[] {
    const from = this.#fleet.servers;
    if (this.#chosen?.from !== from) this.#chosen = { from, servers: from.filter(({ name }) => this.#includes(name)) };
    return this.#chosen.servers;
  }

  close(): void {
    for (const unlisten of this.#unlisten) unlisten();
  }
}
