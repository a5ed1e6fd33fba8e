import { lengthOf, mapInSlices } from "../../base/slices.ts";
import { asObject, bytesOf, type Json, textOf } from "../../protocol/json.ts";
import { KINDS, type Kind } from "../../protocol/listings.ts";
import { Scanner } from "../../protocol/scanner.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import type { Store } from "../../store/store.ts";
import { connectionProfile } from "../connection/client-profile.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Catalog } from "./catalog.ts";

const SPACE = "catalogs";
/** For each config entry, the key of the catalog that was written last. */
const LATEST_SPACE = "latest-catalogs";
/** Has a key for each config entry whose server was down when it was last seen. */
const FAILING_SPACE = "failing-servers";
/** For each server, the format's version and then a line with the keys of each profile's catalog, oldest first. */
const PROFILES_SPACE = "profile-catalogs";
/** All that these hold can be learned again. */
export const CACHE_SPACES = [SPACE, LATEST_SPACE, FAILING_SPACE, PROFILES_SPACE];
const PROFILES_KEPT = 32;
const FORMAT_VERSION = 1;

export function cacheFor(context: PoolContext): CatalogCache | undefined {
  const { store } = context.runtime;
  return store && context.launch.kind !== "broken" ? new CatalogCache(context, store) : undefined;
}

/** Keeps a catalog in the store, so that it can be served before its server has started. JSON is stored as text. */
export class CatalogCache {
  readonly #context: PoolContext;
  readonly #store: Store;
  readonly #key: string;
  readonly #entryKey: string | undefined;
  /** These name the catalog that suits clients of any capabilities: for this launch, and for this entry. */
  readonly #anyClientKeys: readonly string[];
  readonly #failingKey: string | undefined;
  #isFailing = false;
  #stored: string | undefined;
  #saving = Promise.resolve();
  #queued = false;

  constructor(context: PoolContext, store: Store) {
    this.#context = context;
    this.#store = store;
    // What a server lists depends on how it is launched, on its credentials and on its client's capabilities.
    const { name } = context;
    const { launch, definition } = context.config;
    const origin = launch.kind === "command" ? [launch.command, launch.args, launch.env, launch.cwd] : launch;
    const { capabilities } = connectionProfile(context);
    const clients = context.profile ? [context.profile.protocolVersion, capabilities] : [];
    this.#key = digest([name, origin, capabilities, ...clients]);
    this.#entryKey = definition && digest([name, definition, ...clients]);
    this.#failingKey = context.remembersFailures ? digest([name, definition]) : undefined;
    const origins = definition && context.settings.isolation === "project" ? [origin, definition] : [origin];
    this.#anyClientKeys = origins.map((each) => digest([name, each, "any client"]));
  }

  /** Fills the catalog from the store, if it is still `wanted` after the read. An unreadable cache is ignored. */
  async load(wanted: () => boolean): Promise<void> {
    const { catalog, log } = this.#context;
    try {
      if (this.#failingKey && (await this.#store.get(FAILING_SPACE, this.#failingKey))) {
        this.#isFailing = true;
        return;
      }
      this.#stored = await this.#store.get(SPACE, this.#key);
      const text = this.#stored ?? (await this.#fromAnotherProject()) ?? (await this.#forAnyClient());
      if (catalog.pins) await catalog.pins.loaded;
      if (text !== undefined && wanted()) await restore(catalog, text, wanted);
    } catch (error) {
      log.warn(`Ignored the cached catalog: ${this.#context.redact(String(error))}`);
    }
  }

  /** Resolves once the catalog as it now is has been written. */
  save(): Promise<void> {
    if (!this.#queued) this.#saving = this.#saving.then(() => this.#write());
    this.#queued = true;
    return this.#saving;
  }

  /** Records whether the server is down, in which case `load` finds nothing. Returns the write, if one is needed. */
  setFailing(isFailing: boolean): Promise<void> | undefined {
    const key = this.#failingKey;
    if (!key || isFailing === this.#isFailing) return undefined;
    this.#isFailing = isFailing;
    const record = JSON.stringify({ version: FORMAT_VERSION });
    this.#saving = this.#saving
      .then(() => (isFailing ? this.#store.set(FAILING_SPACE, key, record) : this.#store.delete(FAILING_SPACE, key)))
      .catch((error) => this.#context.log.warn(`Could not update the cache: ${this.#context.redact(String(error))}`));
    return this.#saving;
  }

  /** Notes that the server lists the same whatever its client declares, so that a new kind of client starts nothing. */
  async shareWithAllClients(): Promise<void> {
    await this.save();
    const { name, config } = this.#context;
    const forEntry = config.definition ? [digest([name, config.definition, "any client"])] : [];
    for (const key of new Set([...this.#anyClientKeys, ...forEntry]))
      await this.#store.set(LATEST_SPACE, key, this.#key);
  }

  async #forAnyClient(): Promise<string | undefined> {
    for (const anyClientKey of this.#anyClientKeys) {
      const key = await this.#store.get(LATEST_SPACE, anyClientKey);
      if (key) return this.#store.get(SPACE, key);
    }
    return undefined;
  }

  /** Most servers list the same in every project. If this one differs, its first start corrects the catalog. */
  async #fromAnotherProject(): Promise<string | undefined> {
    if (this.#context.settings.isolation !== "project" || !this.#entryKey) return undefined;
    const key = await this.#store.get(LATEST_SPACE, this.#entryKey);
    return key && this.#store.get(SPACE, key);
  }

  async #write(): Promise<void> {
    this.#queued = false;
    const text = await serialise(this.#context.catalog);
    if (text === undefined || text === this.#stored) return;
    try {
      await this.#store.set(SPACE, this.#key, text);
      const isNew = this.#stored === undefined;
      this.#stored = text;
      if (isNew && this.#context.profile) await this.#dropOldProfiles();
      if (this.#entryKey) await this.#store.set(LATEST_SPACE, this.#entryKey, this.#key);
    } catch (error) {
      this.#context.log.warn(`Could not cache the catalog: ${this.#context.redact(String(error))}`);
    }
  }

  /** Each set of capabilities that a client declares has a catalog, and clients can declare any number of them. */
  async #dropOldProfiles(): Promise<void> {
    const { name } = this.#context;
    const known = ((await this.#store.get(PROFILES_SPACE, name)) ?? "").split("\n").slice(1);
    const own = `${this.#key} ${this.#entryKey ?? ""}`;
    const lines = [...known.filter((line) => line !== own), own];
    await this.#store.set(PROFILES_SPACE, name, [FORMAT_VERSION, ...lines.slice(-PROFILES_KEPT)].join("\n"));
    for (const [key = "", entryKey = ""] of lines.slice(0, -PROFILES_KEPT).map((line) => line.split(" ")))
      await Promise.all([this.#store.delete(SPACE, key), this.#store.delete(LATEST_SPACE, entryKey)]);
  }
}

function digest(facts: unknown[]): string {
  // Loaded only here, since it costs 3 MB that `wrap` never needs.
  const { createHash } = process.getBuiltinModule("node:crypto");
  return createHash("sha256").update(JSON.stringify(facts)).digest("hex").slice(0, 32);
}

async function serialise(catalog: Catalog): Promise<string | undefined> {
  const { identity } = catalog;
  if (!identity || !catalog.listing("tools")) return undefined;
  const whole = KINDS.map((kind) => ({ kind, items: catalog.isListedWhole(kind) && catalog.listing(kind)?.raw.items }));
  const listings: string[] = [];
  for (const { kind, items } of whole) {
    // Each listing is one JSON string, which is escaped piece by piece.
    const escaped = items && (await mapInSlices(items, lengthOf, (item) => JSON.stringify(textOf(item)).slice(1, -1)));
    if (escaped) listings.push(`"${kind}":"[${escaped.join(",")}]"`);
  }
  const { info, capabilities } = identity;
  const stored = JSON.stringify({ ...identity, info: info && textOf(info), capabilities: textOf(capabilities) });
  return `{"version":${FORMAT_VERSION},"identity":${stored},"listings":{${listings.join(",")}}}`;
}

async function restore(catalog: Catalog, text: string, wanted: () => boolean): Promise<void> {
  const stored = asObject(JSON.parse(text));
  if (stored.version !== FORMAT_VERSION) throw new Error(`its format version is not ${FORMAT_VERSION}`);
  const { era, protocolVersion, info, capabilities, instructions } = asObject(stored.identity);
  const identity: ServerIdentity = {
    era: era === "modern" ? era : "legacy",
    protocolVersion: String(protocolVersion),
    info: info === undefined ? undefined : checkedJson(info),
    capabilities: checkedJson(capabilities),
    instructions: typeof instructions === "string" ? instructions : undefined,
  };
  const listings = new Map<Kind, Json[]>();
  for (const kind of KINDS) {
    const list = asObject(stored.listings)[kind];
    if (list === undefined) continue;
    const items = await mapInSlices(scannerOf(list).items(), lengthOf, (item) => item);
    await catalog.prepare(kind, items, identity.era);
    listings.set(kind, items);
  }
  if (!wanted()) return;
  catalog.identify(identity);
  for (const [kind, items] of listings) catalog.update(kind, { items });
}

/** Cached text goes to clients unparsed, so it must be checked as JSON in case the file was damaged. */
const scannerOf = (text: unknown) => new Scanner(bytesOf(Buffer.from(String(text))));
const checkedJson = (text: unknown): Json => scannerOf(text).value();
