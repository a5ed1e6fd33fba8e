// The address of a server's page, and which server it leads to as processes come and go.
import { encodeName, wellFormed } from "../../src/admin/names.ts";
import { percentDecoded } from "../../src/config/variables/secrets.ts";
import { isLoading, type MachineView, OWN_PROCESS, type ProcessView, rowsOf, type ServerRow } from "./machine-view.ts";

export interface Route {
  readonly name: string;
  readonly process: string | undefined;
  /** Finds the process that takes that one's place. */
  readonly key: string | undefined;
}

export interface Found {
  /** Undefined if there is no such server, or no telling which is meant. */
  readonly server?: ServerRow;
  /** The server is as it was last seen, and its process is gone. */
  readonly hasEnded?: boolean;
  /** The other running servers of that name. */
  readonly others: readonly ServerRow[];
}

const SERVER_PAGE = /^#\/servers\/([^?]*)(.*)$/;

const keyOf = ({ details, command }: ProcessView) => details?.key ?? command;

export function serverLink({ status, process }: ServerRow): string {
  const query = new URLSearchParams({ process: process.id, key: keyOf(process) });
  return `#/servers/${encodeName(status.name)}${process.id === OWN_PROCESS ? "" : `?${query}`}`;
}

/** Returns undefined for the list of servers. */
export function routeOf(hash: string): Route | undefined {
  const [, name, search] = SERVER_PAGE.exec(hash) ?? [];
  if (name === undefined) return undefined;
  const query = new URLSearchParams(search);
  return { name: percentDecoded(name), process: query.get("process") ?? undefined, key: query.get("key") ?? undefined };
}

/**
 * Follows a route's server into the process that replaces its own. It never moves to a process that ran beside that
 * one, such as another window's, because the page's buttons would then act on a server that the user did not choose.
 */
export class ServerFinder {
  readonly #route: Route;
  #last: ServerRow | undefined;
  #ranBeside = new Set<string>();

  constructor(route: Route) {
    this.#route = route;
  }

  find(view: MachineView): Found {
    const named = rowsOf(view).filter(({ status }) => wellFormed(status.name) === this.#route.name);
    const id = view.showsAll ? (this.#last?.process.id ?? this.#route.process) : OWN_PROCESS;
    const isRunning = view.processes.some((process) => process.id === id);
    const server = isRunning ? named.find(({ process }) => process.id === id) : this.#successor(view, named);
    const others = named.filter((row) => row !== server);
    if (!server) return isRunning || !this.#last ? { others } : { server: this.#last, hasEnded: true, others };
    this.#last = server;
    this.#ranBeside = new Set(others.map(({ process }) => process.id));
    return { server, others };
  }

  #successor(view: MachineView, named: readonly ServerRow[]): ServerRow | undefined {
    const key = this.#last ? keyOf(this.#last.process) : this.#route.key;
    const fits = ({ process }: ServerRow) =>
      !this.#ranBeside.has(process.id) && (key ?? keyOf(process)) === keyOf(process);
    const [first, second] = named.filter(fits);
    return second || isLoading(view) ? undefined : first;
  }
}
