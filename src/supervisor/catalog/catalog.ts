import { matchesGlob } from "../../base/glob.ts";
import { Listeners } from "../../base/listeners.ts";
import { pluralize } from "../../base/text.ts";
import type { ToolSettings } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Entry } from "../../protocol/entries/entry.ts";
import { asObject, decodeObject, type Json, type JsonObject } from "../../protocol/json.ts";
import { KINDS, type Kind } from "../../protocol/listings.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import type { Pins } from "./pins/pins.ts";
import { parseItems, readItems } from "./read-listing.ts";

/** A listing as the server gave it, over all its pages. */
export interface RawListing {
  readonly items: readonly Json[];
  /** The cache hints that a modern server gives with its listing. */
  readonly ttlMs?: number;
  readonly isPublic?: boolean;
  /** Why the listing is incomplete, if it is. */
  readonly problem?: string;
  /** Only the first pages were fetched, since no client had asked for the listing. */
  readonly isPreview?: boolean;
}

export interface Listing {
  readonly raw: RawListing;
  /** What clients may see, sorted by key. */
  readonly entries: ReadonlyMap<string, Entry>;
  /** The new or changed tools that pins keep out of `entries` until they are approved. */
  readonly unapproved: readonly Entry[];
  /** The names of the tools that the config's filter keeps out of `entries`. */
  readonly excluded: ReadonlySet<string>;
  /** Some entry, even a hidden one, shows an MCP App or says whether apps may call it. */
  readonly mentionsApps: boolean;
  readonly problems: readonly string[];
}

const MAX_PROBLEMS = 20;

const EXCLUDED: Fault = {
  kind: "config",
  message: "The config's tools.include or tools.exclude hides that tool",
  hint: "List or search the tools again.",
};

const NOT_FOR_MODEL: Fault = {
  kind: "config",
  message: "The server does not offer that tool to a model",
  hint: "Search the tools again.",
};

/** Whether a tool's name passes `tools.include` and `tools.exclude`. */
type ToolFilter = (name: string) => boolean;

/** What a server offers. Outages leave it as it is; "never listed" is an absent listing, not an empty one. */
export class Catalog {
  /** Emits a kind when what clients see of that kind has changed, and `undefined` for any other change. */
  readonly changes = new Listeners<[Kind | undefined]>();
  /** The kinds that a client has asked for. Only these are fetched whole, and kept up to date. */
  readonly wanted = new Set<Kind>();
  identity: ServerIdentity | undefined;
  capabilities: JsonObject = {};
  /** The server's approved tool definitions, set only with `pin: true`. Call `applyPins` after changing this. */
  pins: Pins | undefined;
  /** Undefined where every tool passes. */
  #filter: ToolFilter | undefined;
  #overHttp: boolean;
  readonly #listings = new Map<Kind, Listing>();
  readonly #failures = new Map<Kind, string>();
  /** What has been repaired in the current tools because of other servers' tools. */
  readonly #clashes = new Set<string>();

  constructor(tools: ToolSettings, overHttp: boolean) {
    this.#filter = toolFilter(tools);
    this.#overHttp = overHttp;
  }

  /** Applies new settings to the tools that are already listed. */
  refilter(tools: ToolSettings, overHttp: boolean): void {
    const headerParamsChange = overHttp !== this.#overHttp;
    this.#filter = toolFilter(tools);
    this.#overHttp = overHttp;
    this.applyPins(headerParamsChange);
  }

  /** Refuses calls to what `tools` hides too. It never allows more, so the settings may be those of a broken entry. */
  restrict(tools: ToolSettings): void {
    this.#narrow(toolFilter(tools));
  }

  /** Hides what `other` hides too. A broken entry may have lost its filter, which must not show hidden tools. */
  restrictLike(other: Catalog): void {
    this.#narrow(other.#filter);
  }

  allowsTool(name: string): boolean {
    return this.#filter?.(name) ?? true;
  }

  /** Whether a filter or pins may forbid a call. If not, the call's tool name need not be decoded. */
  get restrictsTools(): boolean {
    return this.#filter !== undefined || this.pins !== undefined;
  }

  /** Decides again which tools clients see. With `force`, listeners are told even if the tools look the same. */
  applyPins(force = false): void {
    const raw = this.listing("tools")?.raw;
    if (raw) this.#show("tools", this.#read("tools", raw), force);
  }

  listing(kind: Kind): Listing | undefined {
    return this.#listings.get(kind);
  }

  isListedWhole(kind: Kind): boolean {
    const listing = this.#listings.get(kind);
    return listing !== undefined && !listing.raw.isPreview;
  }

  tool(name: string): Entry | undefined {
    return this.#listings.get("tools")?.entries.get(name);
  }

  unapprovedTool(name: string): Entry | undefined {
    return this.listing("tools")?.unapproved.find(({ key }) => key === name);
  }

  /** Why a call to this tool must not be sent now, if it must not. `readOnly` means that the caller may only read. */
  refusalFor(name: string, readOnly: boolean, fromModel: boolean): Fault | undefined {
    if (!this.allowsTool(name)) return EXCLUDED;
    const tool = this.tool(name);
    if (this.pins && !tool) {
      const what = this.unapprovedTool(name) ? "held back, being new or changed" : "not listed";
      return {
        kind: "config",
        message: `The server's tools are pinned, and this one is ${what}`,
        hint: this.pins.hint,
      };
    }
    if (fromModel && tool?.app?.forModel === false) return NOT_FOR_MODEL;
    if (!readOnly || tool?.readOnly) return undefined;
    const message = "The server does not list that tool as read-only, and this call may only read";
    return { kind: "config", message, hint: "List or search the tools again." };
  }

  /** Why the last attempt to list this kind failed, if it did. */
  failure(kind: Kind): string | undefined {
    return this.#failures.get(kind);
  }

  get problems(): string[] {
    const listed = [...this.#listings.values()].flatMap(({ problems }) => problems);
    return [
      ...(this.pins?.problem ? [this.pins.problem] : []),
      ...this.#failures.values(),
      ...listed,
      ...this.#clashes,
    ];
  }

  /** Adds a problem that lasts until the tools change. Returns false if it is known, or there are too many. */
  noteClash(problem: string): boolean {
    if (this.#clashes.has(problem) || this.#clashes.size >= MAX_PROBLEMS) return false;
    this.#clashes.add(problem);
    this.changes.emit(undefined);
    return true;
  }

  /** Whether the server declares a capability, or a flag within it. */
  declares(capability: string, flag?: string): boolean {
    const declared = this.capabilities[capability];
    return Boolean(flag === undefined ? declared : asObject(declared)[flag]);
  }

  identify(identity: ServerIdentity): void {
    if (JSON.stringify(identity) === JSON.stringify(this.identity)) return;
    this.identity = identity;
    this.capabilities = decodeObject(identity.capabilities);
    this.changes.emit(undefined);
  }

  fail(kind: Kind, why: string): void {
    this.#failures.set(kind, why);
    this.changes.emit(undefined);
  }

  /** Parses a listing in slices, so that `update` with the same items does not hold up the event loop. */
  async prepare(kind: Kind, items: readonly Json[], era = this.identity?.era): Promise<void> {
    const before = this.#listings.get(kind);
    if (before && same(before.raw.items, items)) return;
    await parseItems(kind, items, this.#overHttp && era === "modern", (tool) => this.pins?.prepare(tool));
  }

  update(kind: Kind, raw: RawListing): void {
    this.#failures.delete(kind);
    const before = this.#listings.get(kind);
    // After a restart the listing usually has the same bytes as before, and then it is not parsed again.
    const listing =
      before && raw.problem === before.raw.problem && same(before.raw.items, raw.items)
        ? { ...before, raw: { ...raw, items: before.raw.items } }
        : this.#read(kind, raw);
    this.#show(kind, listing);
  }

  /** The kinds that would look different to a client in `other`. */
  differences(other: Catalog): Kind[] {
    return KINDS.filter((kind) => !looksSame(this.listing(kind), other.listing(kind)));
  }

  /** Starts from what another pool of the same server has listed. */
  inherit(other: Catalog): void {
    for (const kind of other.wanted) this.wanted.add(kind);
    if (other.identity) this.identify(other.identity);
    for (const [kind, listing] of other.#listings) this.#listings.set(kind, listing);
  }

  #narrow(added: ToolFilter | undefined): void {
    const before = this.#filter;
    if (added) this.#filter = before ? (name) => before(name) && added(name) : added;
  }

  #show(kind: Kind, listing: Listing, force = false): void {
    const before = this.#listings.get(kind);
    const unchanged = !force && looksSame(before, listing);
    this.#listings.set(kind, unchanged && before ? { ...listing, entries: before.entries } : listing);
    if (kind === "tools" && !unchanged) this.#clashes.clear();
    this.changes.emit(unchanged ? undefined : kind);
  }

  #read(kind: Kind, raw: RawListing): Listing {
    const mirrored = this.#overHttp && this.identity?.era === "modern";
    const allows = (key: string) => kind !== "tools" || this.allowsTool(key);
    const { entries, excluded, mentionsApps, problems } = readItems(kind, raw.items, mirrored, allows);
    const unnamed = problems.length - MAX_PROBLEMS;
    const unapproved = (kind === "tools" && this.pins?.unapprovedAmong([...entries.values()])) || [];
    for (const { key } of unapproved) entries.delete(key);
    return {
      raw,
      unapproved,
      entries: new Map([...entries].sort(([a], [b]) => (a < b ? -1 : 1))),
      excluded,
      mentionsApps,
      problems: [
        ...(raw.problem ? [raw.problem] : []),
        ...problems.slice(0, MAX_PROBLEMS),
        ...(unnamed > 0
          ? [`${kind}: ${pluralize(unnamed, "more entry is", "more entries are")} skipped or repaired`]
          : []),
      ],
    };
  }
}

function toolFilter({ include, exclude }: ToolSettings): ToolFilter | undefined {
  if (!include && exclude.length === 0) return undefined;
  return (name) => {
    const matches = (glob: string) => matchesGlob(name, glob);
    return (include?.some(matches) ?? true) && !exclude.some(matches);
  };
}

function looksSame(a: Listing | undefined, b: Listing | undefined): boolean {
  const shown = (each?: Listing) => [...(each?.entries.values() ?? [])].map(({ json }) => json);
  return same(shown(a), shown(b));
}

export function same(a: readonly Json[], b: readonly Json[]): boolean {
  return a.length === b.length && a.every((json, index) => json === b[index]);
}
