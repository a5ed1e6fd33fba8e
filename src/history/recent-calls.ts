import { setCapped } from "../base/capped.ts";
import type { Redact } from "../base/redact.ts";
import { oneLine } from "../base/text.ts";
import { Body } from "../protocol/body.ts";
import { detached, type Json } from "../protocol/json.ts";
import type { Call } from "../supervisor/calls/call.ts";
import { knownMethod, listedName } from "../supervisor/calls/labels.ts";
import type { CallContext } from "../supervisor/server/log.ts";
import type { CallRecord, Cause } from "./shapes.ts";

export const CALLS_KEPT = 100;
const MAX_NAME = 64;
const MAX_CLIENTS = 16;
/** A `clientInfo` may hold icons, so a larger one is not cached. */
const MAX_REMEMBERED_INFO = 16_384;

/**
 * A reused record, so that a call allocates nothing. It holds no slice of a message, which would keep the whole message
 * in memory.
 */
class Slot {
  date = 0;
  durationMs = 0;
  method = "";
  name: string | undefined;
  client: string | undefined;
  outcome: CallRecord["outcome"] = "ok";
  kind: CallRecord["kind"];
  savedBy: CallRecord["savedBy"];
}

/** A ring of one server's last calls. */
export class RecentCalls {
  readonly #slots: Slot[] = [];
  #next = 0;
  readonly #clientNames = new Map<Json, string>();
  /** The redactor of the pool that was last called. A name is masked only when it is read. */
  #redact: Redact = (text) => text;

  add(call: Call, context: CallContext, date: number, durationMs: number, cause: Cause | undefined): void {
    const { request, outcome } = call;
    const { client } = request.caller;
    const slot = this.#slots[this.#next] ?? new Slot();
    this.#slots[this.#next] = slot;
    this.#next = (this.#next + 1) % CALLS_KEPT;
    this.#redact = context.redact;
    slot.date = date;
    slot.durationMs = durationMs;
    slot.method = knownMethod(request);
    slot.name = listedName(request, context.catalog);
    slot.client = client.token?.name ?? this.#nameIn(client.profile.info);
    slot.outcome = outcome;
    slot.kind = cause?.kind;
    slot.savedBy = savedBy(call);
  }

  /** Newest first. */
  list(): CallRecord[] {
    const oldestFirst = [...this.#slots.slice(this.#next), ...this.#slots.slice(0, this.#next)];
    return oldestFirst.reverse().map((slot) => this.#recordOf(slot));
  }

  /** The call that was added last. */
  readonly latest = (): CallRecord => this.#recordOf(this.#slots.at(this.#next - 1) as Slot);

  #recordOf({ date, durationMs, name, ...rest }: Slot): CallRecord {
    return {
      at: new Date(date).toISOString(),
      name: name && this.#sanitize(name),
      durationMs: Math.round(durationMs * 100) / 100,
      ...rest,
    };
  }

  #nameIn(info: Json | undefined): string | undefined {
    if (info === undefined) return undefined;
    const known = this.#clientNames.get(info);
    if (known !== undefined) return known || undefined;
    const name = detached(this.#sanitize(Body.parse(info).string("name") ?? ""));
    if (info.length <= MAX_REMEMBERED_INFO) setCapped(this.#clientNames, detached(info), name, MAX_CLIENTS);
    return name || undefined;
  }

  #sanitize(name: string): string {
    return oneLine(this.#redact(name), MAX_NAME);
  }
}

/** How a call survived a fault of its server. A call that failed in the end does not count as having survived it. */
export const savedBy = (call: Call): Call["savedBy"] =>
  call.outcome === "ok" || call.outcome === "error" ? call.savedBy : undefined;
