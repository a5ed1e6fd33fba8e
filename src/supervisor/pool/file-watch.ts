import { isDeepStrictEqual } from "node:util";
import { setCapped } from "../../base/capped.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { isActive } from "../../lifecycle/pool.ts";
import { afterChange, type FileRecord, isOwnOutput } from "../../lifecycle/watch.ts";
import type { PoolContext } from "./context.ts";
import type { ChangedFile, WatchTarget } from "./file-watcher.ts";
import type { Instance } from "./instance.ts";

/** A restart waits until the files have been left alone for this long, but no longer than `MAX_WAIT_MS` in all. */
const DEBOUNCE_MS = 250;
const MAX_WAIT_MS = 3_000;
/** A change is reported this much later than it was made, at most. */
const REPORT_DELAY_MS = 300;
const MAX_RECORDS = 10_000;

const FILES_CHANGED: Fault = { kind: "stopped", message: "Its files changed", hint: "Nothing needs fixing." };

export interface WatchOwner {
  readonly instances: readonly Instance[];
  /** When a call last ended, or Infinity while one is running. */
  lastCallAt(): number;
  restart(instances: readonly Instance[], reason: Fault): void;
}

/** Restarts a pool when the files that `watch` names change. It watches nothing while the pool is idle or stopped. */
export class FileWatch {
  readonly #context: PoolContext;
  readonly #owner: WatchOwner;
  readonly #timer: DeadlineTimer;
  readonly #records = new Map<string, FileRecord>();
  /** The files that have changed since the last restart. */
  readonly #changed = new Set<string>();
  #watching: { readonly target: WatchTarget; readonly stop: AbortController } | undefined;
  #restartBy = Infinity;
  #startedAt = 0;
  /** When the latest start ended, or Infinity during one. */
  #startEndedAt = 0;

  constructor(context: PoolContext, owner: WatchOwner) {
    this.#context = context;
    this.#owner = owner;
    this.#timer = new DeadlineTimer(context.clock, () => this.#restart());
  }

  /** Follows a change of the instances or of the config. */
  update(): void {
    const target = this.#target;
    if (!target && !this.#watching) return;
    const now = this.#context.clock.now();
    const isStarting = this.#owner.instances.some(({ attempt }) => attempt);
    if (isStarting && this.#startEndedAt !== Infinity) this.#startedAt = now;
    this.#startEndedAt = isStarting ? Infinity : Math.min(this.#startEndedAt, now);
    if (isDeepStrictEqual(target, this.#watching?.target)) return;
    this.#watching?.stop.abort();
    this.#forgetChanges();
    this.#watching = target && { target, stop: new AbortController() };
    if (this.#watching) void this.#watch(this.#watching.target, this.#watching.stop.signal);
  }

  get #target(): WatchTarget | undefined {
    const { settings, launch, config } = this.#context;
    if (!settings.watch?.length || launch.kind === "broken" || this.#restartable.length === 0) return undefined;
    const folder = (launch.kind === "command" && launch.cwd) || config.folder || process.cwd();
    return { patterns: settings.watch, folder };
  }

  get #restartable(): Instance[] {
    return this.#owner.instances.filter(({ state }) => isActive(state));
  }

  async #watch(target: WatchTarget, signal: AbortSignal): Promise<void> {
    const since = Date.now();
    const { clock } = this.#context;
    const changed = (file: ChangedFile) => this.#fileChanged(file);
    const warn = (problem: string) => this.#context.log.warn(this.#context.redact(`watch: ${problem}`));
    try {
      const { watchFiles } = await import("./file-watcher.ts");
      if (!signal.aborted) watchFiles(target, { since, clock, signal, warn, changed });
    } catch (error) {
      warn(String(error));
    }
  }

  #fileChanged({ name, isSource }: ChangedFile): void {
    const { clock, log, redact } = this.#context;
    const now = clock.now();
    if (!this.#changed.has(name)) {
      const before = this.#records.get(name);
      const sinceCallMs = now - this.#owner.lastCallAt();
      const record = afterChange(before, {
        isSource,
        duringStart: now - REPORT_DELAY_MS <= this.#startEndedAt,
        duringCall: sinceCallMs <= REPORT_DELAY_MS,
        sinceCallMs,
        uptimeMs: now - this.#startedAt,
        now,
      });
      setCapped(this.#records, name, record, MAX_RECORDS);
      if (isOwnOutput(record) && !isOwnOutput(before))
        log.warn(redact(`watch: ignoring ${name} for now. If the server writes it, leave it out with "!".`));
      if (isOwnOutput(record)) return;
      if (this.#changed.size < MAX_RECORDS) this.#changed.add(name);
    }
    this.#restartBy = Math.min(this.#restartBy, now + MAX_WAIT_MS);
    this.#timer.clear();
    this.#timer.scheduleBy(Math.min(now + DEBOUNCE_MS, this.#restartBy));
  }

  #restart(): void {
    const { log, redact } = this.#context;
    const [first] = this.#changed;
    this.#forgetChanges();
    log.info(redact(`Restarting, since ${first} has changed`));
    this.#owner.restart(this.#restartable, FILES_CHANGED);
  }

  #forgetChanges(): void {
    this.#changed.clear();
    this.#timer.clear();
    this.#restartBy = Infinity;
  }
}
