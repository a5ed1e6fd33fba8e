import { Listeners } from "../base/listeners.ts";
import { escapeRegExp } from "../base/redact.ts";
import type { ToolSettings } from "../config/settings.ts";
import { asObject, decodeObject, type Json, type JsonObject } from "../protocol/json.ts";
import { type Entry, KINDS, type Kind, readEntry } from "../protocol/listings.ts";
import type { Identity } from "./handshake.ts";

/** A listing as the server gave it, over all its pages. */
export interface RawListing {
  readonly items: readonly Json[];
  /** Modern cache hints. */
  readonly ttlMs?: number;
  readonly isPublic?: boolean;
  /** Why it is not complete. */
  readonly problem?: string;
}

export interface Listing {
  readonly raw: RawListing;
  /** What clients may see, sorted by key. */
  readonly entries: ReadonlyMap<string, Entry>;
  readonly problems: readonly string[];
}

const MAX_PROBLEMS = 20;

/** What a server offers. Outages leave it as it is; "never listed" is an absent listing, not an empty one. */
export class Catalog {
  /** With a kind, when what clients see of it has really changed. Without, for any other change. */
  readonly changes = new Listeners<[Kind | undefined]>();
  readonly allowsTool: (name: string) => boolean;
  identity: Identity | undefined;
  capabilities: JsonObject = {};
  readonly #overHttp: boolean;
  readonly #listings = new Map<Kind, Listing>();
  readonly #failures = new Map<Kind, string>();

  constructor(tools: ToolSettings, overHttp: boolean) {
    const [include, exclude] = [tools.include && globPattern(tools.include), globPattern(tools.exclude)];
    this.allowsTool = (name) => (include?.test(name) ?? true) && !exclude.test(name);
    this.#overHttp = overHttp;
  }

  listing(kind: Kind): Listing | undefined {
    return this.#listings.get(kind);
  }

  tool(name: string): Entry | undefined {
    return this.#listings.get("tools")?.entries.get(name);
  }

  /** Why the last try to list this kind failed, if it did. */
  failure(kind: Kind): string | undefined {
    return this.#failures.get(kind);
  }

  get problems(): string[] {
    return [...this.#failures.values(), ...[...this.#listings.values()].flatMap(({ problems }) => problems)];
  }

  /** Whether the server declares a capability, or a flag within it. */
  declares(capability: string, flag?: string): boolean {
    const declared = this.capabilities[capability];
    return Boolean(flag === undefined ? declared : asObject(declared)[flag]);
  }

  identify(identity: Identity): void {
    if (JSON.stringify(identity) === JSON.stringify(this.identity)) return;
    this.identity = identity;
    this.capabilities = decodeObject(identity.capabilities);
    this.changes.emit(undefined);
  }

  fail(kind: Kind, why: string): void {
    this.#failures.set(kind, why);
    this.changes.emit(undefined);
  }

  update(kind: Kind, raw: RawListing): void {
    this.#failures.delete(kind);
    const before = this.#listings.get(kind);
    // The same bytes as last time, which is the usual case after a restart, need no second reading.
    const listing =
      before && raw.problem === before.raw.problem && same(before.raw.items, raw.items)
        ? { ...before, raw: { ...raw, items: before.raw.items } }
        : this.#read(kind, raw);
    const shown = (each?: Listing) => [...(each?.entries.values() ?? [])].map(({ json }) => json);
    const unchanged = same(shown(before), shown(listing));
    this.#listings.set(kind, unchanged && before ? { ...listing, entries: before.entries } : listing);
    this.changes.emit(unchanged ? undefined : kind);
  }

  /** Whether it still shows just what it inherited from `other`. */
  matches(other: Catalog): boolean {
    return KINDS.every((kind) => this.listing(kind)?.entries === other.listing(kind)?.entries);
  }

  /** Starts from what another pool of the same server has listed. */
  inherit(other: Catalog): void {
    if (other.identity) this.identify(other.identity);
    for (const [kind, listing] of other.#listings) this.#listings.set(kind, listing);
  }

  #read(kind: Kind, raw: RawListing): Listing {
    const mirrored = this.#overHttp && this.identity?.era === "modern";
    const problems = raw.problem ? [raw.problem] : [];
    const entries = new Map<string, Entry>();
    for (const item of raw.items) {
      const entry = readEntry(kind, item, mirrored);
      if (typeof entry === "string") problems.push(`${kind}: ${entry}`);
      else if (!entries.has(entry.key) && (kind !== "tools" || this.allowsTool(entry.key)))
        entries.set(entry.key, entry);
    }
    return {
      raw,
      entries: new Map([...entries].sort(([a], [b]) => (a < b ? -1 : 1))),
      problems: problems.slice(0, MAX_PROBLEMS),
    };
  }
}

function same(a: readonly Json[], b: readonly Json[]): boolean {
  return a.length === b.length && a.every((json, index) => json === b[index]);
}

/** `*` is any run of characters and `?` any one. Tool names are not paths, so nothing else is special. */
function globPattern(globs: readonly string[]): RegExp {
  const translate = (glob: string) =>
    escapeRegExp(glob)
      .replace(/(?:\\\*)+/g, ".*")
      .replaceAll("\\?", ".");
  return globs.length === 0 ? /(?!)/ : new RegExp(`^(?:${globs.map(translate).join("|")})$`, "s");
}
