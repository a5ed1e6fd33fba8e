import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { codeOf, ON_WINDOWS, type ServerProcess } from "./launch/spawn.ts";

/**
 * A closed pipe nearly always means that the process is exiting, and its exit status is the better cause. On Windows that
 * comes through another thread, which a busy machine may run much later.
 */
const EXIT_WAIT_MS = ON_WINDOWS ? 3_000 : 250;
/**
 * After the exit, the pipes stay open only if another process holds them. That process may be relaying the final
 * output.
 */
const PIPES_WAIT_MS = 50;

export interface ExitMonitorEvents {
  /** Called when the process exits or a pipe breaks, possibly more than once. */
  began(): void;
  /** Called once the cause is known and all that the process wrote has been read. */
  settled(fault: (stderr: string) => Fault): void;
}

/**
 * Combines a process's exit and the closing of its pipes into one fault. They come in any order, and some may never
 * come.
 */
export class ExitMonitor {
  readonly #child: ServerProcess;
  readonly #clock: Clock;
  readonly #events: ExitMonitorEvents;
  readonly #timer: DeadlineTimer;
  #finalRead: NodeJS.Immediate | undefined;
  #brokenPipe: { readonly name: "stdin" | "stdout"; readonly error: unknown } | undefined;
  #openOutputs = 2;
  #exited = false;
  #over = false;

  constructor(child: ServerProcess, clock: Clock, events: ExitMonitorEvents) {
    this.#child = child;
    this.#clock = clock;
    this.#events = events;
    // A busy event loop runs late timers before it reads, so `setImmediate` allows one more read.
    this.#timer = new DeadlineTimer(clock, () => {
      this.#finalRead ??= setImmediate(() => this.#settle());
    });
    child.stdin.on("error", (error) => this.#pipeBroke("stdin", error));
    child.stdout.on("end", () => this.#outputEnded("stdout"));
    child.stdout.on("error", (error) => this.#outputEnded("stdout", error));
    child.stderr.on("end", () => this.#outputEnded("stderr"));
    child.stderr.on("error", () => this.#outputEnded("stderr"));
    child.on("exit", () => {
      this.#exited = true;
      this.#advance(PIPES_WAIT_MS);
    });
  }

  cancel(): void {
    this.#over = true;
    this.#timer.clear();
    clearImmediate(this.#finalRead);
    this.#finalRead = undefined;
  }

  #outputEnded(name: "stdout" | "stderr", error?: unknown): void {
    this.#openOutputs--;
    if (name === "stdout") this.#pipeBroke(name, error);
    // A server can keep running with its stderr closed.
    else if (this.#exited) this.#advance(PIPES_WAIT_MS);
  }

  #pipeBroke(name: "stdin" | "stdout", error: unknown): void {
    this.#brokenPipe ??= { name, error };
    this.#advance(EXIT_WAIT_MS);
  }

  #advance(waitMs: number): void {
    if (this.#over) return;
    this.#events.began();
    if (this.#exited && this.#openOutputs === 0) this.#settle();
    else this.#timer.scheduleBy(this.#clock.now() + waitMs);
  }

  #settle(): void {
    this.cancel();
    this.#events.settled((stderr) => this.#fault(stderr));
  }

  #fault(stderr: string): Fault {
    if (this.#exited || !this.#brokenPipe) {
      const { exitCode, signalCode: signal } = this.#child;
      const message = signal ? `The process was killed by ${signal}` : `The process exited with code ${exitCode}`;
      return { kind: "exited", exitCode, signal, stderr, message };
    }
    const { name, error } = this.#brokenPipe;
    const code = codeOf(error) ?? "EOF";
    return { kind: "stream-closed", code, stderr, error, message: `The process closed its ${name} without exiting` };
  }
}
