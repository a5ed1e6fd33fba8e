// Follows /api/events, and tracks whether the data that it has is still current.
import { createParser } from "eventsource-parser";
import { ACCESS_ROUTE } from "../../src/admin/dashboard/shapes.ts";
import { type Api, ApiError, isSignedOut, textChunks } from "./api.ts";
import { applyPageEvent, disconnected, type MachineView, type PageEvent } from "./machine-view.ts";

export type ConnectionState =
  | { readonly name: "connecting" | "live" }
  | { readonly name: "lost"; readonly why: "unreachable" | "silent" | "shutdown"; readonly detail?: string };

export interface FeedState {
  readonly connection: ConnectionState;
  readonly view?: MachineView;
  /** When the last event arrived, on upkeep's clock. */
  readonly lastEventAt?: number;
  /** How far upkeep's clock is ahead of this machine's. */
  readonly skewMs: number;
}

/** The server whose log lines are wanted. */
export interface LogSource {
  readonly process: string;
  readonly logs: string;
}

export interface FeedListener {
  changed(state: FeedState): void;
  refused(): void;
}

export const INITIAL_STATE: FeedState = { connection: { name: "connecting" }, skewMs: 0 };
const FIRST_EVENT_MS = 8_000;
const MISSED_HEARTBEATS = 2.5;
const STILL_OPEN_MS = 60_000;
const RETRY_MS = { first: 250, longest: 3_000 };

export class Feed {
  readonly #api: Api;
  readonly #listener: FeedListener;
  #state = INITIAL_STATE;
  #logsOf: LogSource | undefined;
  #stream: AbortController | undefined;
  #watchdog: number | undefined;
  #retry: number | undefined;
  #stillOpen: number | undefined;
  #retryMs = RETRY_MS.first;

  constructor(api: Api, listener: FeedListener) {
    this.#api = api;
    this.#listener = listener;
  }

  /**
   * Connects, or changes which server's logs come with the events. They share one stream, because a browser allows only
   * six connections to a host.
   */
  follow(logsOf: LogSource | undefined): void {
    this.#logsOf = logsOf;
    void this.#connect();
  }

  /** The dashboard's own process leaves once no page is open, so a paused page still makes a request now and then. */
  pause(): void {
    this.close();
    const sayStillOpen = () => void this.#api.json(ACCESS_ROUTE).catch(() => {});
    if (this.#state.view?.showsAll !== false) this.#stillOpen = window.setInterval(sayStillOpen, STILL_OPEN_MS);
    this.#update({ connection: { name: "connecting" } });
  }

  close(): void {
    const { view } = this.#state;
    this.#stream?.abort();
    clearTimeout(this.#retry);
    clearTimeout(this.#watchdog);
    clearInterval(this.#stillOpen);
    this.#watchdog = undefined;
    this.#state = { ...this.#state, view: view && disconnected(view) };
  }

  async #connect(): Promise<void> {
    clearTimeout(this.#retry);
    clearInterval(this.#stillOpen);
    this.#stream?.abort();
    this.#stream = new AbortController();
    const { signal } = this.#stream;
    // A new stream doesn't reset the watchdog, or moving between pages would hide a frozen process.
    if (this.#watchdog === undefined) this.#expectEventWithin(FIRST_EVENT_MS);
    const parser = createParser({
      onEvent: ({ event, data }) => this.#onEvent({ name: event, data: JSON.parse(data) } as PageEvent),
    });
    const query = new URLSearchParams({ details: "", ...this.#logsOf });
    try {
      const response = await this.#api.open(`/api/events?${query}`, { accept: "text/event-stream", signal });
      for await (const chunk of textChunks(response)) parser.feed(chunk);
      if (!signal.aborted) this.#goOffline("unreachable");
    } catch (error) {
      if (signal.aborted) return;
      const apiError = error instanceof ApiError ? error : undefined;
      const isServerGone = query.has("logs") && apiError?.status === 404;
      if (isSignedOut(error)) this.#listener.refused();
      else if (isServerGone) this.follow(undefined);
      else this.#goOffline("unreachable", apiError?.message);
    }
  }

  #onEvent(event: PageEvent): void {
    if (event.name === "end") {
      this.#goOffline(event.data.reason);
      return;
    }
    const skewMs =
      event.name === "snapshot" || event.name === "processes"
        ? Date.parse(event.data.now) - Date.now()
        : this.#state.skewMs;
    const lastEventAt = Date.now() + skewMs;
    const view = applyPageEvent(this.#state.view, event, lastEventAt);
    this.#retryMs = RETRY_MS.first;
    this.#expectEventWithin(view ? view.heartbeatMs * MISSED_HEARTBEATS : FIRST_EVENT_MS);
    this.#update({ connection: { name: "live" }, view, skewMs, lastEventAt });
  }

  #expectEventWithin(limitMs: number): void {
    clearTimeout(this.#watchdog);
    this.#watchdog = window.setTimeout(() => this.#goOffline("silent"), limitMs);
  }

  #goOffline(why: Extract<ConnectionState, { name: "lost" }>["why"], detail?: string): void {
    const { connection } = this.#state;
    this.close();
    this.#retry = window.setTimeout(() => void this.#connect(), this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, RETRY_MS.longest);
    // A refused connection is expected once upkeep has said that it is shutting down.
    const isExplained = connection.name === "lost" && connection.why === "shutdown" && why === "unreachable" && !detail;
    if (!isExplained) this.#update({ connection: { name: "lost", why, detail } });
  }

  #update(change: Partial<FeedState>): void {
    this.#state = { ...this.#state, ...change };
    this.#listener.changed(this.#state);
  }
}
