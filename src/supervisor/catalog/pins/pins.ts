import type { Clock } from "../../../base/clock.ts";
import { coalesced } from "../../../base/coalesce.ts";
import { DeadlineTimer } from "../../../base/deadline-timer.ts";
import type { LogFields } from "../../../base/logger.ts";
import { oneLine } from "../../../base/text.ts";
import type { Entry } from "../../../protocol/listings.ts";
import { readWithin } from "../../../store/read-within.ts";
import type { Store } from "../../../store/store.ts";
import { definitionOf } from "./definition.ts";
import { type Approved, PINS_SPACE, readPins, writePins } from "./record.ts";
import { approving, isApproved, type Listed, type Review, reviewOf } from "./review.ts";

/** The part of a catalog that pins work on. */
export interface Pinned {
  listing(
    kind: "tools",
  ): { readonly entries: ReadonlyMap<string, Entry>; readonly unapproved: readonly Entry[] } | undefined;
  /** Sorts its tools again into those shown and those held back. */
  applyPins(): void;
}

/** What the pins need from their server. */
interface PinsContext {
  readonly name: string;
  readonly runtime: { readonly clock: Clock; readonly store?: Store };
  readonly log: { trouble(message: string, fields?: LogFields): void };
}

const LOCK_WAIT_MS = 20_000;
/** A store that failed for a moment says nothing when it works again. */
const RETRY_MS = 5_000;
const NONE: Approved = new Map();
const definitions = new WeakMap<Entry, string>();

function listedAs(entry: Entry): Listed {
  const definition = definitions.get(entry) ?? definitionOf(entry.json);
  definitions.set(entry, definition);
  return [entry.key, definition];
}

/**
 * The approved definitions of one server's tools. They are filed under its name alone, since a new version in its
 * command line is just the kind of change that they are for. Without a store they last as long as the process.
 */
export class Pins {
  /** Until then every tool is held back, so a first listing should wait for it. Never rejects. */
  readonly loaded: Promise<void>;
  /** Why every tool is held back, if it is. */
  problem: string | undefined;
  readonly #context: PinsContext;
  readonly #catalogs: () => readonly Pinned[];
  readonly #unwatch: (() => void) | undefined;
  readonly #retry: DeadlineTimer;
  /** Undefined until the first listing. */
  #approved: Approved | undefined;
  /** What `#approved` was read from, or written as. */
  #text: string | undefined;
  #isLoaded = false;
  #storeHasAnswered = false;
  #isClosed = false;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(context: PinsContext, catalogs: () => readonly Pinned[]) {
    this.#context = context;
    this.#catalogs = catalogs;
    const reload = coalesced(() => this.#inTurn(() => this.#load()));
    this.#retry = new DeadlineTimer(context.runtime.clock, () => void reload());
    this.loaded = reload().then(() => {
      this.#isLoaded = true;
      this.#rejudge();
    });
    this.#unwatch = context.runtime.store?.watch(PINS_SPACE, context.name, () => void reload());
  }

  /** Those of a listing's tools that are held back. The first listing is trusted. */
  unapprovedAmong(tools: readonly Entry[]): readonly Entry[] {
    if (!this.#isLoaded) return tools;
    const approved = this.#approved ?? this.#trust(tools);
    const unapproved = tools.filter((tool) => !isApproved(approved, listedAs(tool)));
    if (unapproved.length > 0 && !this.problem)
      this.#context.log.trouble(`Held back new or changed tools (${unapproved.length})`, { hint: this.hint });
    return unapproved;
  }

  /** The names of the tools that any pool holds back. */
  get unapproved(): string[] {
    return [...new Set(this.#listings.flatMap(({ unapproved }) => unapproved.map(({ key }) => key)))].sort();
  }

  get hint(): string {
    return `A person can see the difference and let it through with \`upkeep approve ${this.#context.name}\`.`;
  }

  review(): Review {
    return reviewOf(this.#approved ?? NONE, this.#listed);
  }

  /** Resolves to false, and changes nothing, unless what is held back is just what the review with that digest showed. */
  approve(digest: string): Promise<boolean> {
    return this.#exclusively(async () => {
      await this.#load();
      const review = this.review();
      if (review.digest !== digest) return false;
      if (review.changes.length === 0) return true;
      const approved = approving(this.#approved ?? NONE, this.#listed);
      await this.#write(approved);
      this.#adopt(approved);
      return true;
    });
  }

  /** Resolves once all has been written. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#retry.clear();
    this.#unwatch?.();
    await this.#turn;
  }

  get #listed(): Listed[] {
    return this.#listings.flatMap(({ entries, unapproved }) => [...entries.values(), ...unapproved].map(listedAs));
  }

  get #listings() {
    return this.#catalogs().flatMap((catalog) => catalog.listing("tools") ?? []);
  }

  #trust(tools: readonly Entry[]): Approved {
    const first = approving(NONE, tools.map(listedAs));
    this.#approved = first;
    this.#exclusively(async () => {
      // Another upkeep may have been quicker, and then its listing was the first.
      await this.#load();
      if (this.#approved === first) await this.#write(first);
    }).catch((error) => this.#failClosed("stored", error));
    return first;
  }

  /** Pins that have vanished, or that are out of reach, stay in force: they let nothing new through. */
  async #load(): Promise<void> {
    const { runtime, name } = this.#context;
    try {
      this.#take(runtime.store && (await readWithin(runtime.store, runtime.clock, PINS_SPACE, name)));
    } catch (error) {
      if (this.#text === undefined) this.#failClosed("read", error);
      if (!this.#isClosed) this.#retry.scheduleBy(runtime.clock.now() + RETRY_MS);
    }
  }

  #take(text: string | undefined): void {
    const isFirstAnswer = !this.#storeHasAnswered;
    this.#storeHasAnswered = true;
    if (text === undefined) {
      // All were held back for fear of pins that turn out not to exist.
      if (isFirstAnswer && this.problem) this.#adopt(undefined);
    } else if (text !== this.#text) {
      const approved = readPins(text);
      this.#text = typeof approved === "string" ? undefined : text;
      if (typeof approved === "string") throw new Error(approved);
      this.#adopt(approved);
    }
  }

  async #write(approved: Approved): Promise<void> {
    const text = writePins(approved);
    await this.#context.runtime.store?.set(PINS_SPACE, this.#context.name, text);
    this.#text = text;
  }

  #failClosed(verb: "read" | "stored", error: unknown): void {
    const why = oneLine(error instanceof Error ? error.message : String(error));
    const problem = `tools: all are held back, because the pins can't be ${verb}: ${why}`;
    if (problem === this.problem) return;
    this.#context.log.trouble(problem);
    this.#text = undefined;
    this.#adopt(NONE, problem);
  }

  #adopt(approved: Approved | undefined, problem?: string): void {
    this.#approved = approved;
    this.problem = problem;
    this.#rejudge();
  }

  #rejudge(): void {
    for (const catalog of this.#catalogs()) catalog.applyPins();
  }

  #exclusively<T>(work: () => Promise<T>): Promise<T> {
    const { runtime, name } = this.#context;
    return this.#inTurn(() => runtime.store?.lock(PINS_SPACE, name, AbortSignal.timeout(LOCK_WAIT_MS), work) ?? work());
  }

  /** A slow read must not undo a later approval. */
  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }
}
