import { asObject, bytesOf, type Json, joinItems, textOf } from "../protocol/json.ts";
import { KINDS } from "../protocol/listings.ts";
import { itemsOf, Scanner } from "../protocol/scanner.ts";
import type { Store } from "../store/store.ts";
import type { Catalog } from "./catalog.ts";
import type { Identity } from "./handshake.ts";
import { connectionProfile } from "./profile.ts";
import type { Site } from "./site.ts";

const SPACE = "catalogs";
const FORMAT_VERSION = 1;

/** Keeps a catalog in the store, so that it can be served before its server has started. JSON is stored as text. */
export class CatalogCache {
  readonly #site: Site;
  readonly #store: Store;
  readonly #key: string;
  #stored: string | undefined;
  #saving = Promise.resolve();
  #queued = false;

  constructor(site: Site, store: Store) {
    this.#site = site;
    this.#store = store;
    // What a server lists depends on how it is started, as whom, and on what its client can do.
    const { launch } = site;
    const origin =
      launch.kind === "command" ? [launch.command, launch.args, launch.env, launch.cwd ?? process.cwd()] : launch;
    const facts = JSON.stringify([site.name, origin, connectionProfile(site).capabilities]);
    // Loaded only here, since it costs 3 MB that `wrap` never needs.
    const { createHash } = process.getBuiltinModule("node:crypto");
    this.#key = createHash("sha256").update(facts).digest("hex").slice(0, 32);
  }

  /** Fills the catalog, unless the server was quicker. A cache that can't be read is as good as none. */
  async load(): Promise<void> {
    const { catalog, journal } = this.#site;
    try {
      this.#stored = await this.#store.get(SPACE, this.#key);
      if (this.#stored !== undefined && !catalog.identity) restore(catalog, this.#stored);
    } catch (error) {
      journal.trouble(`Ignored the cached catalog: ${this.#site.redact(String(error))}`);
    }
  }

  /** Resolves once the catalog as it now is has been written. */
  save(): Promise<void> {
    if (!this.#queued) this.#saving = this.#saving.then(() => this.#write());
    this.#queued = true;
    return this.#saving;
  }

  async #write(): Promise<void> {
    this.#queued = false;
    const text = serialise(this.#site.catalog);
    if (text === undefined || text === this.#stored) return;
    try {
      await this.#store.set(SPACE, this.#key, text);
      this.#stored = text;
    } catch (error) {
      this.#site.journal.trouble(`Could not cache the catalog: ${this.#site.redact(String(error))}`);
    }
  }
}

function serialise(catalog: Catalog): string | undefined {
  const { identity } = catalog;
  if (!identity || !catalog.listing("tools")) return undefined;
  const listings = KINDS.flatMap((kind) => {
    const items = catalog.listing(kind)?.raw.items;
    return items ? [[kind, textOf(joinItems(items))]] : [];
  });
  const { info, capabilities } = identity;
  return JSON.stringify({
    version: FORMAT_VERSION,
    identity: { ...identity, info: info && textOf(info), capabilities: textOf(capabilities) },
    listings: Object.fromEntries(listings),
  });
}

function restore(catalog: Catalog, text: string): void {
  const stored = asObject(JSON.parse(text));
  if (stored.version !== FORMAT_VERSION) throw new Error(`its format version is not ${FORMAT_VERSION}`);
  const { era, protocolVersion, info, capabilities, instructions } = asObject(stored.identity);
  const identity: Identity = {
    era: era === "modern" ? era : "legacy",
    protocolVersion: String(protocolVersion),
    info: info === undefined ? undefined : checked(info),
    capabilities: checked(capabilities),
    instructions: typeof instructions === "string" ? instructions : undefined,
  };
  const listings = KINDS.map((kind) => {
    const list = asObject(stored.listings)[kind];
    return { kind, items: list === undefined ? undefined : itemsOf(checked(list), Infinity) };
  });
  catalog.identify(identity);
  for (const { kind, items } of listings) if (items) catalog.update(kind, { items });
}

/** It goes to clients as it is, so it must be JSON whatever has happened to the file. */
function checked(text: unknown): Json {
  return new Scanner(bytesOf(Buffer.from(String(text)))).value();
}
