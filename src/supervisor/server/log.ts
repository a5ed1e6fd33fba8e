import type { Clock } from "../../base/clock.ts";
import { Listeners } from "../../base/listeners.ts";
import type { LogFields, Logger } from "../../base/logger.ts";
import type { Redact } from "../../base/redact.ts";
import { silentSince } from "../../lifecycle/admission.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import type { State } from "../../lifecycle/state.ts";
import type { Call } from "../calls/call.ts";
import type { Catalog } from "../catalog/catalog.ts";

export interface LogLine {
  /** ISO 8601. */
  at: string;
  source: "stderr" | "noise" | "upkeep";
  text: string;
}

/** What an observer may need of the pool that a call went through. */
export interface CallContext {
  readonly catalog: Catalog;
  readonly redact: Redact;
}

/** Hears of every call once it is done, before its caller does. It must be cheap, and must not keep the call. */
export interface CallObserver {
  settled(call: Call, context: CallContext, now: number, cause: Cause | undefined): void;
}

const MAX_LINES = 500;
/** The same warning is logged at most this often. */
const REPEAT_INTERVAL_MS = 60_000;
const MAX_TRACKED_WARNINGS = 32;

/** One server's recent output and events, and what of them goes to the log. All text arrives redacted. */
export class ServerLog {
  readonly output = new Listeners<[LogLine["source"], string]>();
  /** The last fault of any instance. */
  cause: Cause | undefined;
  restarts = 0;
  /** Lines on stdout that were not JSON-RPC. */
  noise = 0;
  observer: CallObserver | undefined;
  readonly #server: string;
  readonly #clock: Clock;
  readonly #logger: Logger;
  #lines: { date: number; source: LogLine["source"]; text: string }[] = [];
  readonly #recent = new Map<string, { loggedAt: number; repeats: number }>();

  constructor(server: string, clock: Clock, logger: Logger) {
    this.#server = server;
    this.#clock = clock;
    this.#logger = logger;
  }

  get lines(): LogLine[] {
    return this.#lines.slice(-MAX_LINES).map(({ date, ...line }) => ({ at: new Date(date).toISOString(), ...line }));
  }

  addOutput(source: "stderr" | "noise", text: string): void {
    this.#keep(source, text);
    if (source === "stderr") return;
    this.noise++;
    if (this.#repeats("noise") !== undefined)
      this.#logger.info(`Skipped output that is not JSON-RPC: ${text}`, { server: this.#server });
  }

  addStep(before: State, after: State): void {
    const { stage, cause } = after;
    this.restarts += after.restarts - before.restarts;
    if (cause && cause !== before.cause) {
      this.cause = cause;
      const outcome = stage.name === "parked" ? "; parked" : "";
      this.warn(
        `${cause.message}${outcome}`,
        { state: stage.name, cause },
        cause.kind === "internal" ? "error" : "warn",
      );
    } else if (stage.name === before.stage.name) {
      if (silentSince(before) !== silentSince(after)) this.#noteSilence(silentSince(after) !== undefined);
    } else {
      const message = `Now ${stage.name}`;
      this.#keep("upkeep", message);
      const notable = stage.name === "ready" || (stage.name === "stopped" && !after.closed);
      this.#logger[notable ? "info" : "debug"](message, {
        server: this.#server,
        state: stage.name,
        epoch: after.epoch,
      });
    }
  }

  info(message: string): void {
    this.#keep("upkeep", message);
    if (this.#repeats(message) !== undefined) this.#logger.info(message, { server: this.#server });
  }

  warn(message: string, fields?: LogFields, level: "warn" | "error" = "warn"): void {
    const repeats = this.#repeats(message);
    this.#keep("upkeep", message);
    if (repeats !== undefined)
      this.#logger[level](message, { server: this.#server, ...fields, ...(repeats > 0 && { repeats }) });
  }

  /** Silence is no fault yet, since the server may only be busy. */
  #noteSilence(isSilent: boolean): void {
    const message = isSilent ? "Silent: a probe is unanswered, and new calls wait" : "Answering again";
    this.#keep("upkeep", message);
    if (this.#repeats(message) !== undefined) this.#logger.info(message, { server: this.#server });
  }

  /** Returns undefined while `key` is suppressed as a repeat. Otherwise, how many repeats were suppressed. */
  #repeats(key: string): number | undefined {
    const now = this.#clock.now();
    const recent = this.#recent.get(key);
    if (recent && now - recent.loggedAt < REPEAT_INTERVAL_MS) {
      recent.repeats++;
      return undefined;
    }
    if (this.#recent.size >= MAX_TRACKED_WARNINGS) this.#recent.clear();
    this.#recent.set(key, { loggedAt: now, repeats: 0 });
    return recent?.repeats ?? 0;
  }

  #keep(source: LogLine["source"], text: string): void {
    if (this.#lines.push({ date: this.#clock.date(), source, text }) >= 2 * MAX_LINES)
      this.#lines = this.#lines.slice(-MAX_LINES);
    this.output.emit(source, text);
  }
}
