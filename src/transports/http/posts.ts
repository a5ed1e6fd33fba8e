import { within } from "../../base/clock.ts";
import { formatDuration } from "../../base/text.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Json } from "../../protocol/json.ts";
import type { Headers } from "../transport.ts";
import type { HttpClient } from "./client.ts";
import type { Head } from "./head.ts";
import type { HttpRequest } from "./request.ts";

const MAX_PENDING = 1_024;
const ACCEPT_TIMEOUT_MS = 30_000;
/** The most that a close waits for pending posts, such as the cancellations that preceded it. */
const FLUSH_TIMEOUT_MS = 1_000;

const CLOSED: Fault = { kind: "stopped", message: "The connection was closed before the server accepted a message" };
const OVERLOADED: Fault = { kind: "overloaded", message: `The server has yet to accept ${MAX_PENDING} messages` };
const IGNORED: Fault = {
  kind: "protocol",
  message: `The server did not accept a message within ${formatDuration(ACCEPT_TIMEOUT_MS)}`,
};

/** The notifications and responses that are on their way to a server. */
export class Posts {
  readonly #client: HttpClient;
  readonly #start: (httpRequest: HttpRequest) => void;
  /** Each pending post is represented by the function that fails it. */
  readonly #pending = new Set<(fault: Fault) => void>();
  #onEmpty: (() => void) | undefined;

  constructor(client: HttpClient, start: (httpRequest: HttpRequest) => void) {
    this.#client = client;
    this.#start = start;
  }

  send(json: Json, headers: Headers | undefined, onAccepted?: (head: Head) => void): Promise<Fault | undefined> {
    if (this.#client.muted) return Promise.resolve(CLOSED);
    if (this.#pending.size >= MAX_PENDING) return Promise.resolve(OVERLOADED);
    return new Promise((resolve) => {
      const settle = (fault?: Fault) => {
        timer.cancel();
        if (fault) httpRequest.cancel();
        else httpRequest.finishSoon();
        resolve(fault);
        this.#pending.delete(settle);
        if (this.#pending.size === 0) this.#onEmpty?.();
      };
      const timer = this.#client.options.clock.after(ACCEPT_TIMEOUT_MS, () => settle(IGNORED));
      const httpRequest = this.#client.post(json, headers, {
        accepted: (head) => {
          onAccepted?.(head);
          settle();
        },
        failed: ({ fault }) => settle(fault),
      });
      this.#pending.add(settle);
      this.#start(httpRequest);
    });
  }

  /** Waits briefly for the pending posts, for at most a quarter of `closeTimeout`. */
  async flush(): Promise<void> {
    if (this.#pending.size === 0) return;
    const { clock, closeTimeout } = this.#client.options;
    const empty = new Promise<void>((resolve) => {
      this.#onEmpty = resolve;
    });
    await within(clock, Math.min(FLUSH_TIMEOUT_MS, closeTimeout / 4), empty);
  }

  failAll(fault = CLOSED): void {
    for (const giveUp of this.#pending) giveUp(fault);
  }
}
