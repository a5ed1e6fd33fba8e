import { mapInSlices } from "../../base/slices.ts";
import { oneLine } from "../../base/text.ts";
import type { Body } from "../../protocol/body.ts";
import type { Entry } from "../../protocol/entries/entry.ts";
import { SchemaIds } from "../../protocol/entries/schema-ids.ts";
import type { Era } from "../../protocol/eras.ts";
import { decodeString, encode, type Json, joinMembers } from "../../protocol/json.ts";
import { type Kind, LISTINGS } from "../../protocol/listings.ts";
import { membersOf } from "../../protocol/scanner.ts";
import type { Catalog } from "../../supervisor/catalog/catalog.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { beginsWithLetter, namePrefix, serverLabel, shownName, uriPrefix } from "./aliases.ts";
import { listingResult } from "./listing-result.ts";
import type { ShownTool } from "./view.ts";

export interface Row {
  readonly server: Server;
  readonly entry: Entry;
}

export interface Source {
  readonly server: Server;
  readonly catalog: Catalog;
}

/** The catalogs of many servers as one, by the names that clients see. Each part is made when first needed. */
export class Table {
  readonly sources: readonly Source[];
  readonly #rows = new Map<Kind, ReadonlyMap<string, Row>>();
  /** Names that still call, but are not listed, since they don't begin with a letter. */
  readonly #unlisted = { tools: new Map<string, Row>(), prompts: new Map<string, Row>() };
  readonly #labels: ReadonlyMap<Server, string>;
  readonly #results = new Map<string, Promise<Body>>();
  #tools: readonly ShownTool[] | undefined;

  constructor(sources: readonly Source[]) {
    const names = sources.map(({ server }) => server.name);
    this.sources = sources;
    this.#labels = new Map(sources.map(({ server }) => [server, serverLabel(server.name, names)]));
  }

  label(server: Server): string {
    return this.#labels.get(server) ?? server.name;
  }

  named(kind: "tools" | "prompts", name: string): Row | undefined {
    return this.rows(kind).get(name) ?? this.#unlisted[kind].get(name);
  }

  rows(kind: Kind): ReadonlyMap<string, Row> {
    let rows = this.#rows.get(kind);
    if (!rows) {
      const all = kind === "tools" ? toolRows(this.sources) : this.sources.flatMap((source) => rowsOf(source, kind));
      rows = kind === "tools" || kind === "prompts" ? this.#byName(all, this.#unlisted[kind]) : byUri(all, kind);
      this.#rows.set(kind, rows);
    }
    return rows;
  }

  /** Sorted by name. */
  get tools(): readonly ShownTool[] {
    this.#tools ??= this.#sorted("tools").map(([name, row]) => ({
      name,
      ...row,
      json: () => this.#shown("tools", name, row),
    }));
    return this.#tools;
  }

  result(kind: Kind, era: Era): Promise<Body> {
    const key = kind === "tools" ? era : kind;
    let result = this.#results.get(key);
    if (!result) {
      result = this.resultWithout([], kind, era);
      this.#results.set(key, result);
    }
    return result;
  }

  /** The other servers' entries keep their names. */
  async resultWithout(servers: readonly Server[], kind: Kind, era: Era): Promise<Body> {
    const rows = this.#sorted(kind).filter(([, { server }]) => !servers.includes(server));
    const sizeOf = ([, { entry }]: [string, Row]) => entry.json.length;
    return listingResult(kind, await mapInSlices(rows, sizeOf, ([shown, row]) => this.#shown(kind, shown, row)), era);
  }

  #sorted(kind: Kind): [string, Row][] {
    return [...this.rows(kind)].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  /** Labels are applied last, so that they take no name from another server. */
  #byName(all: readonly Row[], unlisted: Map<string, Row>): Map<string, Row> {
    const rows = new Map<string, Row>();
    const isTaken = (shown: string) => rows.has(shown) || unlisted.has(shown);
    for (const row of all) {
      const shown = shownName(row.server.name, row.entry.key, isTaken);
      (beginsWithLetter(shown) ? rows : unlisted).set(shown, row);
    }
    for (const row of [...unlisted.values()]) {
      rows.set(shownName(this.label(row.server), row.entry.key, isTaken), row);
      const plain = namePrefix(row.server.name) + row.entry.key;
      if (!isTaken(plain)) unlisted.set(plain, row);
    }
    return rows;
  }

  #shown(kind: Kind, shown: string, { server, entry }: Row): Json {
    if (shown === entry.key) return entry.json;
    const members = membersOf(entry.json).set(LISTINGS[kind].key, encode(shown));
    const meta = members.get("_meta");
    if (kind === "tools" && meta?.includes("resourceUri")) members.set("_meta", this.#withAppAliases(server, meta));
    return joinMembers(members);
  }

  /** A tool names its MCP App by URI, in one of two spellings, and must go on naming its own. */
  #withAppAliases(server: Server, json: Json): Json {
    const realias = (members: Map<string, Json>, key: string) => {
      const uri = decodeString(members.get(key));
      if (uri === undefined || this.rows("resources").get(uri)?.server === server) return members;
      return members.set(key, encode(uriPrefix(server.name, uri) + uri));
    };
    const meta = realias(membersOf(json), "ui/resourceUri");
    const ui = meta.get("ui");
    if (ui?.[0] === "{") meta.set("ui", joinMembers(realias(membersOf(ui), "resourceUri")));
    return joinMembers(meta);
  }
}

function rowsOf({ server, catalog }: Source, kind: Kind): Row[] {
  return [...(catalog.listing(kind)?.entries.values() ?? [])].map((entry) => ({ server, entry }));
}

/** The output schemas of different servers may share an `$id`, which a client can't take in one listing. */
function toolRows(sources: readonly Source[]): Row[] {
  const ids = new SchemaIds();
  return sources.flatMap((source) =>
    rowsOf(source, "tools").map((row) => {
      const entry = ids.claim(row.entry);
      if (entry === row.entry) return row;
      const problem = `tools, merged with other servers': ${entry.problem}`;
      const { log, redact } = row.server.defaultPool.context;
      if (source.catalog.noteClash(problem)) log.warn(oneLine(redact(problem)));
      return { ...row, entry };
    }),
  );
}

/**
 * A URI stays as it is, since results link to it, unless several servers have it: then each gets an alias. So does a
 * resource's URI that is not a URL, for which the Python client would reject the listing.
 */
function byUri(all: readonly Row[], kind: Kind): Map<string, Row> {
  const claims = new Map<string, number>();
  for (const { entry } of all) claims.set(entry.key, (claims.get(entry.key) ?? 0) + 1);
  const shown = ({ server, entry: { key } }: Row) =>
    claims.get(key) === 1 && (kind === "templates" || URL.canParse(key)) ? key : uriPrefix(server.name, key) + key;
  return new Map(all.map((row) => [shown(row), row]));
}
