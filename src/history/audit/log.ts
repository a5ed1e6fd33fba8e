import { type Timer, within } from "../../base/clock.ts";
import type { Logger } from "../../base/logger.ts";
import { redactor } from "../../base/redact.ts";
import type { Audit, AuditEntry, AuditStatus } from "../../supervisor/audit.ts";
import type { Runtime } from "../../supervisor/runtime.ts";
import { AnonymousLines } from "./anonymous.ts";
import { AuditFile, type AuditTarget, countLines, type Loss } from "./file.ts";
import { LineFormatter } from "./line.ts";
import { PendingLines } from "./pending.ts";

/** A write costs as much as a few calls, whatever its size. */
const WRITE_DELAY_MS = 250;
export const MAX_PENDING_LENGTH = 8 * 2 ** 20;
const CLOSE_TIMEOUT_MS = 2_000;

export type AuditRuntime = Pick<Runtime, "clock" | "logger" | "secrets">;

/** Collects audit lines and writes them in batches. A call never waits for its line, and never fails because of it. */
export class AuditLog implements Audit {
  readonly inProgress = new Set<() => AuditEntry[]>();
  readonly #runtime: AuditRuntime;
  readonly #formatter: LineFormatter;
  readonly #anonymous: AnonymousLines;
  readonly #pending = new PendingLines();
  #name: string;
  #target: AuditTarget;
  #timer: Timer | undefined;
  #writing: Promise<void> | undefined;
  #lost = 0;
  #problem: string | undefined;
  #hasFailedToRotate = false;

  /** `name` is a file's path, or "log". Throws a `ConfigError` if the file can't be opened. */
  constructor(name: string, runtime: AuditRuntime) {
    this.#runtime = runtime;
    this.#formatter = new LineFormatter(redactor(runtime.secrets ?? []));
    this.#anonymous = new AnonymousLines(runtime.clock);
    this.#name = name;
    this.#target = this.#open(name);
    process.on("exit", this.#writeAtExit);
  }

  get status(): AuditStatus {
    return { target: this.#name, lost: this.#lost, problem: this.#problem };
  }

  /** Sends the lines elsewhere from now on. If it throws a `ConfigError`, nothing has changed. */
  moveTo(name: string): void {
    if (name === this.#name) return;
    this.#target = this.#open(name);
    this.#name = name;
  }

  record(entry: AuditEntry): void {
    this.#append(entry.caller === undefined ? this.#anonymous.admit(entry) : entry);
  }

  /** Writes what has been recorded, unless that takes too long. */
  async close(): Promise<void> {
    this.#append(this.#anonymous.takeHeld());
    const writeAll = async () => {
      while (this.#writing || this.#pending.length > 0) await (this.#writing ?? this.#write());
      return true;
    };
    const isWritten = await within(this.#runtime.clock, CLOSE_TIMEOUT_MS, writeAll());
    if (!isWritten) this.#report({ lines: countLines(this.#pending.take()), why: "a write does not end" });
    process.off("exit", this.#writeAtExit);
  }

  #append(entry: AuditEntry | undefined): void {
    if (!entry) return;
    if (this.#pending.length >= MAX_PENDING_LENGTH) {
      this.#report({ lines: 1, why: "lines come faster than they are written" });
      return;
    }
    this.#pending.add(this.#formatter.format(entry, this.#runtime.clock.date()));
    this.#schedule();
  }

  #open(name: string): AuditTarget {
    const { logger } = this.#runtime;
    if (name === "log") return logTarget(logger);
    return new AuditFile(name, (why) => {
      const hint = "It goes on growing. Let upkeep write to its folder, or rotate it with logrotate.";
      if (!this.#hasFailedToRotate) logger.warn(`The audit log ${name} can't be rotated (${why})`, { hint });
      this.#hasFailedToRotate = true;
    });
  }

  #schedule(): void {
    if (!this.#writing) this.#timer ??= this.#runtime.clock.after(WRITE_DELAY_MS, () => void this.#write());
  }

  #write(): Promise<void> {
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#writing = this.#target.write(this.#pending.take).then((loss) => {
      this.#writing = undefined;
      this.#pending.release();
      this.#report(loss);
      if (this.#pending.length > 0) this.#schedule();
    });
    return this.#writing;
  }

  /** A second signal or a crash ends the process without `close`. */
  readonly #writeAtExit = (): void => {
    for (const unsettled of this.inProgress)
      for (const entry of unsettled()) this.record({ ...entry, outcome: "failed", reason: "stopped" });
    this.#append(this.#anonymous.takeHeld());
    if (this.#pending.length > 0) this.#report(this.#target.writeSync(this.#pending.take));
  };

  /** Logs only the start and the end of a run of losses. */
  #report(loss: Loss | undefined): void {
    const { logger } = this.#runtime;
    const before = this.#problem;
    this.#lost += loss?.lines ?? 0;
    this.#problem = loss?.why;
    const hint = "Calls go on, and their lines are lost until it can. `upkeep status` counts them.";
    if (loss && !before) logger.error(`The audit log can't be written to ${this.#name} (${loss.why})`, { hint });
    if (before && !loss) logger.warn(`The audit log is being written again. Lines lost so far: ${this.#lost}`);
  }
}

/** The lines go between the log's own, as JSON whatever its format and level. A host's logger gets them as fields. */
function logTarget(logger: Logger): AuditTarget {
  const writeSync = (take: () => Buffer): Loss | undefined => {
    const bytes = take();
    const text = bytes.toString();
    if (logger.raw) {
      const isWritten = logger.raw(text.replace(/^\{/gm, '{"level":"info","msg":"audit",'));
      return isWritten ? undefined : { lines: countLines(bytes), why: "nothing reads the log" };
    }
    for (const line of text.split("\n").slice(0, -1)) logger.info("audit", JSON.parse(line));
    return undefined;
  };
  return { writeSync, write: async (take) => writeSync(take) };
}
