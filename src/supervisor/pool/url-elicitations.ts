import { setCapped } from "../../base/capped.ts";
import { asObject, detached } from "../../protocol/json.ts";
import type { Client } from "../client.ts";

const MAX_ELICITATIONS = 4_096;
const MAX_CLIENTS = 16;
const MAX_ID_LENGTH = 1_024;

/**
 * The clients that were asked to open a URL, until the server says that the user is done there. That may take longer
 * than the call or the connection lasts.
 */
export class UrlElicitations {
  /** A server may give several clients the same id, as for one login that they all wait for. */
  readonly #asked = new Map<string, readonly Client[]>();

  add(instance: number, id: unknown, client: Client): void {
    if (typeof id !== "string") return;
    const key = detached(keyOf(instance, id));
    const others = this.#asked.get(key)?.filter((each) => each !== client) ?? [];
    setCapped(this.#asked, key, [...others, client].slice(-MAX_CLIENTS), MAX_ELICITATIONS);
  }

  /** Adds those in the `data` of error -32042. */
  addRequired(instance: number, data: unknown, client: Client): void {
    const { elicitations } = asObject(data);
    if (!Array.isArray(elicitations)) return;
    for (const each of elicitations.slice(0, MAX_ELICITATIONS))
      this.add(instance, asObject(each).elicitationId, client);
  }

  /** Forgets an elicitation, and returns the clients that were asked. */
  complete(instance: number, id: string): readonly Client[] {
    const key = keyOf(instance, id);
    const clients = this.#asked.get(key) ?? [];
    this.#asked.delete(key);
    return clients;
  }
}

const keyOf = (instance: number, id: string) => `${instance}:${id.slice(0, MAX_ID_LENGTH)}`;
