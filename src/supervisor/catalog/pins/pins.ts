import type { Clock } from "../../../base/clock.ts";
import { coalesced } from "../../../base/coalesce.ts";
import { DeadlineTimer } from "../../../base/deadline-timer.ts";
import type { LogFields } from "../../../base/logger.ts";
import { oneLine } from "../../../base/text.ts";
import type { Entry } from "../../../protocol/entries/entry.ts";
import { detached } from "../../../protocol/json.ts";
import { readWithin } from "../../../store/read-within.ts";
import type { Store } from "../../../store/store.ts";
import { definitionOf, pinnedForm } from "./definition.ts";
import { type Approved, PINS_SPACE, readPins, writePins } from "./record.ts";
import { isApproved, type Listed, type Review, reviewOf, withApproved } from "./review.ts";

/** The part of a catalog that pins work on. */
export interface Pinned {
  listing(
    kind: "tools",
  ): { readonly entries: ReadonlyMap<string, Entry>; readonly unapproved: readonly Entry[] } | undefined;
  /** Decides again which of the catalog's tools are approved. */
  applyPins(): void;
}

/** What the pins need from their server. */
interface PinsContext {
  readonly name: string;
  readonly runtime: { readonly clock: Clock; readonly store?: Store };
  readonly log: { warn(message: string, fields?: LogFields): void };
}

const LOCK_WAIT_MS = 20_000;
/** A store sends no notification when it recovers, so a failed read is retried after this time. */
const RETRY_MS = 5_000;
const NONE: Approved = new Map();

/**
 * The approved definitions of one server's tools. They are filed under its name alone, since a new version in its
 * command line is just the kind of change that they are for. Without a store they last as long as the process.
 */
export class Pins {
  /**
   * Resolves once the store has been read, and never rejects. Until then no tool is approved, so a first listing waits
   * for it.
   */
  readonly loaded: Promise<void>;
  /** Why no tool counts as approved, if the pins could not be read or stored. */
  problem: string | undefined;
  readonly #context: PinsContext;
  readonly #catalogs: () => readonly Pinned[];
  readonly #unwatch: (() => void) | undefined;
  readonly #retry: DeadlineTimer;
  readonly #definitions = new WeakMap<Entry, string>();
  readonly #listedAs = (entry: Entry): Listed => {
    const definition = this.#definitions.get(entry) ?? detached(definitionOf(pinnedForm(entry.original)));
    this.#definitions.set(entry, definition);
    return [entry.key, definition];
  };
  /** Undefined until the first listing. */
  #approved: Approved | undefined;
  /** The stored text that `#approved` was read from or written as. */
  #text: string | undefined;
  #isLoaded = false;
  #storeHasAnswered = false;
  #isClosed = false;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(context: PinsContext, catalogs: () => readonly Pinned[]) {
    this.#context = context;
    this.#catalogs = catalogs;
    const reload = coalesced(() => this.#enqueue(() => this.#load()));
    this.#retry = new DeadlineTimer(context.runtime.clock, () => void reload());
    this.loaded = reload().then(() => {
      this.#isLoaded = true;
      this.#applyToCatalogs();
    });
    this.#unwatch = context.runtime.store?.watch(PINS_SPACE, context.name, () => void reload());
  }

  /** Does the slow part of `unapprovedAmong` for one tool. */
  prepare(tool: Entry): void {
    this.#listedAs(tool);
  }

  /** Returns the tools that are not approved. The first listing ever seen is approved automatically. */
  unapprovedAmong(tools: readonly Entry[]): readonly Entry[] {
    if (!this.#isLoaded) return tools;
    const approved = this.#approved ?? this.#approveFirstListing(tools);
    const unapproved = tools.filter((tool) => !isApproved(approved, this.#listedAs(tool)));
    if (unapproved.length > 0 && !this.problem)
      this.#context.log.warn(`Held back new or changed tools (${unapproved.length})`, { hint: this.hint });
    return unapproved;
  }

  /** The names of the unapproved tools in all of the server's pools. */
  get unapproved(): string[] {
    return [...new Set(this.#listings.flatMap(({ unapproved }) => unapproved.map(({ key }) => key)))].sort();
  }

  get hint(): string {
    return `A person can see the difference and let it through with \`upkeep approve ${this.#context.name}\`.`;
  }

  review(): Promise<Review> {
    return reviewOf(this.#approved ?? NONE, this.#listed);
  }

  /**
   * Approves the pending changes. If they are no longer the ones that `digest` names, it does nothing and resolves to
   * false.
   */
  approve(digest: string): Promise<boolean> {
    return this.#withLock(async () => {
      await this.#load();
      // The tools may change during the review, and only those that it covers are approved.
      const listed = this.#listed;
      const review = await reviewOf(this.#approved ?? NONE, listed);
      if (review.digest !== digest) return false;
      if (review.changes.length === 0) return true;
      const approved = withApproved(this.#approved ?? NONE, listed);
      await this.#write(approved);
      this.#setApproved(approved);
      return true;
    });
  }

  /** Resolves once every pending write has finished. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#retry.clear();
    this.#unwatch?.();
    await this.#queue;
  }

  get #listed(): Listed[] {
    return this.#listings.flatMap(({ entries, unapproved }) =>
      [...entries.values(), ...unapproved].map(this.#listedAs),
    );
  }

  get #listings() {
    return this.#catalogs().flatMap((catalog) => catalog.listing("tools") ?? []);
  }

  #approveFirstListing(tools: readonly Entry[]): Approved {
    const first = withApproved(NONE, tools.map(this.#listedAs));
    this.#approved = first;
    this.#withLock(async () => {
      // Another upkeep process may have stored pins first, and then those apply.
      await this.#load();
      if (this.#approved === first) await this.#write(first);
    }).catch((error) => this.#failClosed("stored", error));
    return first;
  }

  /** If the stored pins have vanished or can't be read, the known ones stay in force, so nothing new is approved. */
  async #load(): Promise<void> {
    const { runtime, name } = this.#context;
    try {
      this.#applyStored(runtime.store && (await readWithin(runtime.store, runtime.clock, PINS_SPACE, name)));
    } catch (error) {
      if (this.#text === undefined) this.#failClosed("read", error);
      if (!this.#isClosed) this.#retry.scheduleBy(runtime.clock.now() + RETRY_MS);
    }
  }

  #applyStored(text: string | undefined): void {
    const isFirstAnswer = !this.#storeHasAnswered;
    this.#storeHasAnswered = true;
    if (text === undefined) {
      // The store was unreadable at first, which blocked every tool, but it turns out to hold no pins.
      if (isFirstAnswer && this.problem) this.#setApproved(undefined);
    } else if (text !== this.#text) {
      const approved = readPins(text);
      this.#text = typeof approved === "string" ? undefined : text;
      if (typeof approved === "string") throw new Error(approved);
      this.#setApproved(approved);
    }
  }

  async #write(approved: Approved): Promise<void> {
    const text = await writePins(approved);
    await this.#context.runtime.store?.set(PINS_SPACE, this.#context.name, text);
    this.#text = text;
  }

  #failClosed(verb: "read" | "stored", error: unknown): void {
    const why = oneLine(error instanceof Error ? error.message : String(error));
    const problem = `tools: all are held back, because the pins can't be ${verb}: ${why}`;
    if (problem === this.problem) return;
    this.#context.log.warn(problem);
    this.#text = undefined;
    this.#setApproved(NONE, problem);
  }

  #setApproved(approved: Approved | undefined, problem?: string): void {
    this.#approved = approved;
    this.problem = problem;
    this.#applyToCatalogs();
  }

  #applyToCatalogs(): void {
    for (const catalog of this.#catalogs()) catalog.applyPins();
  }

  #withLock<T>(work: () => Promise<T>): Promise<T> {
    const { runtime, name } = this.#context;
    return this.#enqueue(
      () => runtime.store?.lock(PINS_SPACE, name, AbortSignal.timeout(LOCK_WAIT_MS), work) ?? work(),
    );
  }

  /** Runs store operations one at a time, so that a slow read can't undo a later approval. */
  #enqueue<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }
}
