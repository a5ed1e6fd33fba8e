import { detached, type Json } from "../../protocol/json.ts";
import type { Channel } from "../types.ts";

/** The bytes that are queued for a client that can't be reached just now. */
const MAX_SIZE = 16_384;

/** Sends a legacy client the messages that belong to none of its requests, on stdout or the GET stream. */
export class Outbox {
  /** The client has finished its handshake, and may be sent anything. */
  isOpen = false;
  #channel: Channel | undefined;
  /** Unsent messages, oldest first. A duplicate would tell the client nothing new, so it is not queued. */
  readonly #queue: Json[] = [];
  #size = 0;

  open(): void {
    this.isOpen = true;
    this.flush();
  }

  connect(channel: Channel): void {
    this.#channel = channel;
    this.flush();
  }

  /** Sends the queued messages and then this one. Returns false if this one could not be sent. */
  send(json: Json): boolean {
    return this.flush() && this.#write(json);
  }

  /** Returns false if there is no room. `always` is for the few messages that must not be crowded out. */
  enqueue(json: Json, always = false): boolean {
    if (this.#queue.includes(json)) return true;
    if (!always && this.#size + json.length > MAX_SIZE) return false;
    this.#queue.push(detached(json));
    this.#size += json.length;
    return true;
  }

  /** Sends the queued messages, and returns whether all of them were sent. */
  flush(): boolean {
    for (let json = this.#queue.shift(); json; json = this.#queue.shift()) {
      if (!this.#write(json)) {
        this.#queue.unshift(json);
        return false;
      }
      this.#size -= json.length;
    }
    return true;
  }

  #write(json: Json): boolean {
    return this.isOpen && (this.#channel?.send(json) ?? false);
  }
}
