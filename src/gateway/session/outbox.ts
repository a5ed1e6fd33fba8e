import { detached, type Json } from "../../protocol/json.ts";
import type { Channel } from "../types.ts";

/** What is kept for a client that can't be reached just now, in bytes. */
const MAX_SIZE = 16_384;

/** What belongs to none of a legacy client's requests, on its way to stdout or the GET stream. */
export class Outbox {
  /** The client has finished its handshake, and may be sent anything. */
  isOpen = false;
  #channel: Channel | undefined;
  /** Oldest first. Saying the same thing twice to an absent client tells it nothing. */
  readonly #kept: Json[] = [];
  #size = 0;

  open(): void {
    this.isOpen = true;
    this.flush();
  }

  connect(channel: Channel): void {
    this.#channel = channel;
    this.flush();
  }

  /** Sends it now, after what has been kept, or returns false. */
  send(json: Json): boolean {
    return this.flush() && this.#write(json);
  }

  /** Returns false if there is no room. `always` is for the few messages that must not be crowded out. */
  keep(json: Json, always = false): boolean {
    if (this.#kept.includes(json)) return true;
    if (!always && this.#size + json.length > MAX_SIZE) return false;
    this.#kept.push(detached(json));
    this.#size += json.length;
    return true;
  }

  /** Returns whether nothing is left. */
  flush(): boolean {
    for (let json = this.#kept.shift(); json; json = this.#kept.shift()) {
      if (!this.#write(json)) {
        this.#kept.unshift(json);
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
