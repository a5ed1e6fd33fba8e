// Follows /api/events, and knows at every moment whether what it has is still true.
import { createParser } from "eventsource-parser";
import { type Api, isSignedOut, Refusal, textChunks } from "./api.ts";
import { applyEvent, type FleetEvent, type Picture } from "./picture.ts";

export type Contact =
  | { readonly name: "connecting" | "live" }
  | { readonly name: "lost"; readonly why: "unreachable" | "silent" | "shutdown"; readonly detail?: string };

export interface FeedState {
  readonly contact: Contact;
  readonly picture?: Picture;
  /** When upkeep was last heard, on its own clock. */
  readonly heardAt?: number;
  /** How far upkeep's clock is ahead of this machine's. */
  readonly skewMs: number;
}

export interface FeedListener {
  changed(state: FeedState): void;
  refused(): void;
}

export const NOTHING_YET: FeedState = { contact: { name: "connecting" }, skewMs: 0 };
const FIRST_WORD_MS = 8_000;
const MISSED_HEARTBEATS = 2.5;
const RETRY_MS = { first: 250, longest: 3_000 };

export class Feed {
  readonly #api: Api;
  readonly #listener: FeedListener;
  #state = NOTHING_YET;
  #logsOf: string | undefined;
  #stream: AbortController | undefined;
  #watchdog: number | undefined;
  #retry: number | undefined;
  #retryMs = RETRY_MS.first;

  constructor(api: Api, listener: FeedListener) {
    this.#api = api;
    this.#listener = listener;
  }

  /** Starts, or changes whose logs come with the events. One stream serves both: a browser allows only six. */
  follow(logsOf: string | undefined): void {
    this.#logsOf = logsOf;
    void this.#connect();
  }

  pause(): void {
    this.#disconnect();
    this.#update({ contact: { name: "connecting" } });
  }

  async #connect(): Promise<void> {
    clearTimeout(this.#retry);
    this.#stream?.abort();
    this.#stream = new AbortController();
    const { signal } = this.#stream;
    // A new stream earns no more time, or moving between pages would hide a freeze.
    if (this.#watchdog === undefined) this.#expectWordWithin(FIRST_WORD_MS);
    const parser = createParser({
      onEvent: ({ event, data }) => this.#hear({ name: event, data: JSON.parse(data) } as FleetEvent),
    });
    const query = this.#logsOf === undefined ? "" : `?logs=${encodeURIComponent(this.#logsOf)}`;
    try {
      const response = await this.#api.open(`/api/events${query}`, { accept: "text/event-stream", signal });
      for await (const chunk of textChunks(response)) parser.feed(chunk);
      if (!signal.aborted) this.#lose("unreachable");
    } catch (error) {
      if (signal.aborted) return;
      const refusal = error instanceof Refusal ? error : undefined;
      const isServerGone = query !== "" && refusal?.status === 404;
      if (isSignedOut(error)) this.#listener.refused();
      else if (isServerGone) this.follow(undefined);
      else this.#lose("unreachable", refusal?.message);
    }
  }

  #hear(event: FleetEvent): void {
    if (event.name === "end") {
      this.#lose(event.data.reason);
      return;
    }
    const skewMs = event.name === "snapshot" ? Date.parse(event.data.now) - Date.now() : this.#state.skewMs;
    const heardAt = Date.now() + skewMs;
    const picture = applyEvent(this.#state.picture, event, heardAt);
    this.#retryMs = RETRY_MS.first;
    this.#expectWordWithin(picture ? picture.heartbeatMs * MISSED_HEARTBEATS : FIRST_WORD_MS);
    this.#update({ contact: { name: "live" }, picture, skewMs, heardAt });
  }

  #expectWordWithin(limitMs: number): void {
    clearTimeout(this.#watchdog);
    this.#watchdog = window.setTimeout(() => this.#lose("silent"), limitMs);
  }

  #lose(why: Extract<Contact, { name: "lost" }>["why"], detail?: string): void {
    const { contact } = this.#state;
    this.#disconnect();
    this.#retry = window.setTimeout(() => void this.#connect(), this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, RETRY_MS.longest);
    // A refused connection is no news once upkeep has said that it is shutting down.
    const isExplained = contact.name === "lost" && contact.why === "shutdown" && why === "unreachable" && !detail;
    if (!isExplained) this.#update({ contact: { name: "lost", why, detail } });
  }

  #disconnect(): void {
    this.#stream?.abort();
    clearTimeout(this.#retry);
    clearTimeout(this.#watchdog);
    this.#watchdog = undefined;
  }

  #update(change: Partial<FeedState>): void {
    this.#state = { ...this.#state, ...change };
    this.#listener.changed(this.#state);
  }
}
