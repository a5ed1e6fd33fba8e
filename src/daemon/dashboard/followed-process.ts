import { type ClientRequest, get, type IncomingMessage } from "node:http";
import { createParser } from "eventsource-parser";
import { encodeName } from "../../admin/names.ts";
import { HEARTBEAT_MS } from "../../admin/snapshot.ts";
import type { Clock, Timer } from "../../base/clock.ts";
import { type ControlRecord, isNotListening } from "../../host/control/records.ts";
import type { ProcessEntry } from "./shapes.ts";

const FIRST_EVENT_MS = 3_000;
const NEXT_EVENT_MS = 2.5 * HEARTBEAT_MS;
const RETRY_MS = 1_000;

export interface FollowerEvents {
  /** `data` is JSON, as the process sent it. */
  event(name: string, data: string): void;
  stateChanged(followed: FollowedProcess): void;
}

/** What the stream carries beside the usual events. */
export interface Extras {
  readonly details: boolean;
  /** The server whose log lines are wanted. */
  readonly logs?: string;
}

/**
 * Reads one process's event stream. A frozen process keeps its one connection, which comes alive again when it does.
 * More would fill its backlog, and macOS then refuses connections as if the process had died.
 */
export class FollowedProcess {
  readonly record: ControlRecord;
  /** A process that was killed leaves its record behind, and is `ended` too. */
  state: ProcessEntry["state"] | "ended" = "connecting";
  heardAt: number | undefined;
  readonly #clock: Clock;
  readonly #events: FollowerEvents;
  #extras: Extras;
  #request: ClientRequest | undefined;
  #watchdog: Timer | undefined;
  #retry: Timer | undefined;

  constructor(record: ControlRecord, extras: Extras, clock: Clock, events: FollowerEvents) {
    this.record = record;
    this.#extras = extras;
    this.#clock = clock;
    this.#events = events;
    this.#connect();
  }

  close(): void {
    const request = this.#request;
    this.#request = undefined;
    request?.destroy();
    this.#watchdog?.cancel();
    this.#retry?.cancel();
  }

  #connect(): void {
    const { details, logs } = this.#extras;
    const query = [details && "details", logs !== undefined && `logs=${encodeName(logs)}`];
    const path = `/api/events?${query.filter(Boolean).join("&")}`;
    const request = get({ socketPath: this.record.socket, path, agent: false }, (response) => this.#read(response));
    this.#request = request;
    if (this.state === "connecting") this.#expectEventWithin(FIRST_EVENT_MS);
    request.on("error", (error) => isNotListening(error) && this.#request === request && this.#end());
    request.on("close", () => {
      if (this.#request !== request) return;
      // A stream that breaks is opened again at once, which shows whether the process was killed.
      const wasLive = this.state === "live";
      if (wasLive) this.#enter("connecting");
      this.#retry = this.#clock.after(wasLive ? 0 : RETRY_MS, () => this.#connect());
    });
  }

  #read(response: IncomingMessage): void {
    // The server whose log lines were wanted has been removed.
    if (response.statusCode === 404) this.#extras = { details: this.#extras.details };
    const parser = createParser({ onEvent: ({ event = "", data }) => this.#onEvent(event, data) });
    response.setEncoding("utf8").on("data", (text: string) => parser.feed(text));
  }

  #onEvent(name: string, data: string): void {
    if (!this.#request) return;
    if (name === "end") {
      this.#end();
      return;
    }
    this.heardAt = this.#clock.date();
    this.#expectEventWithin(NEXT_EVENT_MS);
    if (name !== "heartbeat") this.#events.event(name, data);
    this.#enter("live");
  }

  #expectEventWithin(limitMs: number): void {
    this.#watchdog?.cancel();
    this.#watchdog = this.#clock.after(limitMs, () => this.#enter("silent"));
  }

  /** A socket's name is never used again, so a process that has ended is not asked again. */
  #end(): void {
    this.close();
    this.#enter("ended");
  }

  #enter(state: FollowedProcess["state"]): void {
    if (state === this.state) return;
    this.state = state;
    this.#events.stateChanged(this);
  }
}
