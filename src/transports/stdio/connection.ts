import { setImmediate as nextTurn } from "node:timers/promises";
import type { CommandLaunch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Json } from "../../protocol/json.ts";
import type { Connection, ConnectionEvents, ConnectionOptions } from "../connection.ts";
import { Ending } from "./ending.ts";
import { Outbox } from "./outbox.ts";
import { readPaced } from "./pace.ts";
import { ProcessGroup } from "./process-group.ts";
import { StdoutReader } from "./reader.ts";
import { ON_WINDOWS, type ServerProcess, spawnServer } from "./spawn.ts";
import { spawnFault } from "./spawn-fault.ts";
import { StderrLog } from "./stderr.ts";
import { graceOf, Sweep } from "./sweep.ts";
import { WindowsTree } from "./windows-tree.ts";

const ACCEPTED = Promise.resolve(undefined);
const CLOSED: Fault = { kind: "stream-closed", message: "The connection has been closed" };
const BACKED_UP: Fault = {
  kind: "overloaded",
  message: "The process is not reading its stdin, and too many messages are waiting for it",
};

/** Starts the process at once. If it can't be started, `ended` follows. The caller must `close` it in either case. */
export function openStdio(launch: CommandLaunch, options: ConnectionOptions, events: ConnectionEvents): Connection {
  return new StdioConnection(launch, options, events);
}

interface Running {
  readonly child: ServerProcess;
  readonly ending: Ending;
  readonly sweep: Sweep;
}

class StdioConnection implements Connection {
  readonly transport = "stdio";
  readonly hasSession = false;
  readonly pid: number | undefined;

  readonly #options: ConnectionOptions;
  readonly #events: ConnectionEvents;
  readonly #outbox: Outbox;
  readonly #stderr: StderrLog;
  /** Undefined if the process could not be started. */
  readonly #running: Running | undefined;
  /** Why the connection is over, once it has ended or been closed. */
  #over: Fault | undefined;
  #closing: Promise<void> | undefined;

  constructor(launch: CommandLaunch, options: ConnectionOptions, events: ConnectionEvents) {
    this.#options = options;
    this.#events = events;
    this.#stderr = new StderrLog(options.redact, (line) => events.output("stderr", line));
    const child = spawnServer(launch, (error) => this.#end(spawnFault(launch, error, options.redact)));
    this.pid = child?.pid;
    this.#outbox = new Outbox(child?.stdin);
    this.#running = child && this.#attach(child);
  }

  request(id: number, json: Json): void {
    this.#outbox.request(id, json);
    if (this.#over) this.#refuse(id, this.#over);
  }

  post(json: Json): Promise<Fault | undefined> {
    if (this.#over) return Promise.resolve(this.#over);
    return this.#outbox.post(json) ? ACCEPTED : Promise.resolve(BACKED_UP);
  }

  abandon(id: number): boolean {
    return !this.#outbox.withdraw(id);
  }

  agree(): void {}

  listen(): void {}

  stderrTail(): string {
    return this.#stderr.tail();
  }

  clearStderrTail(): void {
    this.#stderr.clearTail();
  }

  close(graceful: boolean): Promise<void> {
    this.#over ??= CLOSED;
    this.#closing ??= this.#running ? this.#stop(this.#running, graceful) : Promise.resolve();
    return this.#closing;
  }

  #attach(child: ServerProcess): Running {
    const { clock, closeTimeout } = this.#options;
    const grace = graceOf(closeTimeout);
    const sweep = new Sweep(
      child,
      ON_WINDOWS ? new WindowsTree(child, grace) : new ProcessGroup(child.pid, grace),
      clock,
    );
    const reader = new StdoutReader(this.#options, {
      message: (message) => {
        if (!this.#over) this.#events.message(message);
      },
      unreadable: (id, fault) => {
        if (!this.#over) this.#events.failed(id, { fault, delivery: "unknown" });
      },
      noise: (line) => this.#events.output("noise", line),
    });
    const unpaceStdout = readPaced(child.stdout, clock, (chunk) => reader.push(chunk));
    const unpaceStderr = readPaced(child.stderr, clock, (chunk) => this.#stderr.push(chunk));
    // What a dead process left in its pipes is bounded, and must all be read before its end is reported.
    child.once("exit", unpaceStdout).once("exit", unpaceStderr);
    child.stderr.on("end", () => this.#stderr.flush());
    const ending = new Ending(child, clock, {
      began: () => this.#outbox.halt(),
      settled: (fault) => {
        reader.end();
        this.#end(fault(this.#stderr.tail()));
      },
    });
    return { child, ending, sweep };
  }

  #end(fault: Fault): void {
    if (this.#over) return;
    this.#over = fault;
    this.#outbox.halt();
    this.#events.ended(fault, this.#outbox.unsent());
  }

  /** A request that comes after `ended` would otherwise wait out its deadline. */
  #refuse(id: number, fault: Fault): void {
    queueMicrotask(() => {
      if (!this.#closing && this.#outbox.withdraw(id)) this.#events.failed(id, { fault, delivery: "not-sent" });
    });
  }

  async #stop({ child, ending, sweep }: Running, graceful: boolean): Promise<void> {
    ending.cancel();
    if (graceful) {
      this.#outbox.finish();
      child.stdin.end();
    } else {
      this.#outbox.halt();
      child.stdin.destroy();
    }
    await sweep.run(graceful, this.#options.closeTimeout);
    // The last words may still be in the pipe. Its end can't be awaited, since a process outside the group may hold
    // it, but two turns of the event loop have a read between them.
    for (let turns = 0; turns < 2 && child.stderr.readable; turns++) await nextTurn();
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    // A process that is stuck in the kernel outlasts even KILL, and must not hold up the host's exit.
    child.unref();
    this.#stderr.flush();
  }
}
