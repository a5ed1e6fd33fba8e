import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { formatSize } from "../../base/text.ts";
import type { CommandLaunch } from "../../config/settings.ts";
import type { ConnectionEvent } from "../../lifecycle/state.ts";
import type { ProcessEvidence } from "../../transports/transport.ts";
import { toCause } from "./causes.ts";
import type { PoolContext } from "./context.ts";

const FIRST_CHECK_MS = 1_000;
const CHECK_INTERVAL_MS = 2_000;
const MAX_SCRIPTS = 8;
const SCRIPT = /^[^-].*\.(?:[cm]?[jt]sx?|py|rb|php|pl|lua|sh|ps1|jar|dll)$/i;
const CONTAINER_ENGINE = /(?:^|[\\/])(?:docker|podman)(?:\.exe)?$/i;

/**
 * Measures the processes of one ready connection. It does so on request, so that an idle server costs nothing, and on a
 * timer only with `maxMemory`.
 */
export class ProcessMonitor {
  readonly epoch: number;
  /** The last reading. It is kept after the processes have ended, for the record of their fault. */
  memoryBytes: number | undefined;
  /** The server's script has changed since it was started. */
  hasNewerScript = false;
  readonly #process: ProcessEvidence;
  readonly #context: PoolContext;
  readonly #report: (event: ConnectionEvent) => void;
  readonly #timer: DeadlineTimer;
  #measuring: Promise<void> | undefined;
  #measuredAt = -Infinity;
  #withinLimitAt = -Infinity;
  #state: "unlimited" | "limited" | "stopped" = "unlimited";

  constructor(epoch: number, process: ProcessEvidence, context: PoolContext, report: (event: ConnectionEvent) => void) {
    this.epoch = epoch;
    this.#process = process;
    this.#context = context;
    this.#report = report;
    this.#timer = new DeadlineTimer(context.clock, () => void this.#checkLimit());
  }

  /** Follows `maxMemory`, which a reload may set at any time. */
  update(): void {
    const { settings, launch, clock, log } = this.#context;
    if (!settings.maxMemory || this.#state !== "unlimited") return;
    this.#state = "limited";
    this.#timer.scheduleBy(clock.now() + FIRST_CHECK_MS);
    if (launch.kind === "command" && CONTAINER_ENGINE.test(launch.command))
      log.warn("maxMemory does not count a container's own processes: add --memory to its arguments");
  }

  /** Resolves once the readings are no older than `maxAgeMs`, or than the one under way. Never rejects. */
  measure(maxAgeMs: number): Promise<void> | undefined {
    if (this.#state !== "stopped" && this.#context.clock.now() - this.#measuredAt >= maxAgeMs)
      this.#measuring ??= this.#read();
    return this.#measuring;
  }

  stop(): void {
    this.#state = "stopped";
    this.#timer.clear();
  }

  async #read(): Promise<void> {
    this.memoryBytes = (await this.#process.memoryBytes()) ?? this.memoryBytes;
    const { launch, clock } = this.#context;
    if (launch.kind === "command") this.hasNewerScript = await hasChangedSince(launch, this.#process.startedAt);
    this.#measuredAt = clock.now();
    this.#measuring = undefined;
  }

  async #checkLimit(): Promise<void> {
    const { clock, runtime, settings, log } = this.#context;
    const { maxMemory } = settings;
    if (!maxMemory) {
      this.#state = "unlimited";
      return;
    }
    const memoryBytes = await this.#process.memoryBytes(maxMemory);
    if (this.#state === "stopped") return;
    this.#timer.scheduleBy(clock.now() + CHECK_INTERVAL_MS);
    if (memoryBytes === undefined) {
      if (this.memoryBytes === undefined) log.warn("maxMemory has no effect: the server's memory can't be measured");
    } else if (memoryBytes <= maxMemory) {
      this.#withinLimitAt = clock.now();
    } else {
      this.memoryBytes = memoryBytes;
      const { epoch } = this;
      const message = `The server used ${formatSize(memoryBytes)}, which is over maxMemory (${formatSize(maxMemory)})`;
      const cause = toCause(this.#context, { kind: "memory", memoryBytes, maxMemory, message }, "ready", epoch);
      this.#report({ type: "over-memory", epoch, cause, aliveUntil: this.#withinLimitAt, random: runtime.random() });
    }
  }
}

/** Looks at the scripts among the arguments, or else at a program that is given by its path. */
async function hasChangedSince({ command, args, cwd }: CommandLaunch, startedAt: number): Promise<boolean> {
  const scripts = args.filter((arg) => SCRIPT.test(arg)).slice(0, MAX_SCRIPTS);
  for (const file of scripts.length === 0 && /[\\/]/.test(command) ? [command] : scripts) {
    const { mtimeMs = 0 } = (await stat(resolve(cwd ?? "", file)).catch(() => undefined)) ?? {};
    // No restart would make a process newer than a file that is dated in the future.
    if (Math.floor(mtimeMs) > startedAt && Math.floor(mtimeMs) <= Date.now()) return true;
  }
  return false;
}
