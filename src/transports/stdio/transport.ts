import { setImmediate as nextTurn } from "node:timers/promises";
import type { CommandLaunch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Json } from "../../protocol/json.ts";
import type { Transport, TransportEvents, TransportOptions } from "../transport.ts";
import { CLOSED, DeferredTransport } from "./deferred.ts";
import { ExitMonitor } from "./exit-monitor.ts";
import { ProcessInspector } from "./inspect/inspector.ts";
import type { Plan } from "./launch/prepare.ts";
import { isContainerEngine, missingProgram } from "./launch/program.ts";
import { notFound, ON_WINDOWS, type ServerProcess, spawnServer } from "./launch/spawn.ts";
import { spawnFault } from "./launch/spawn-fault.ts";
import { Outbox } from "./outbox.ts";
import { readPaced } from "./pace.ts";
import { StdoutReader } from "./reader.ts";
import { StderrLog } from "./stderr.ts";
import { THIS_SYSTEM } from "./system.ts";
import type { Container } from "./terminate/container.ts";
import { Descendants, withMarker } from "./terminate/descendants/descendants.ts";
import { ProcessGroup } from "./terminate/process-group.ts";
import { graceOf, type ProcessTree, ProcessTreeKiller } from "./terminate/tree-killer.ts";
import { windowsTree } from "./terminate/windows/tree.ts";

const ACCEPTED = Promise.resolve(undefined);
const BACKED_UP: Fault = {
  kind: "overloaded",
  message: "The process is not reading its stdin, and too many messages are waiting for it",
};

/** Starts the process. If it can't be started, `ended` follows. The caller must `close` it in either case. */
export function openStdio(launch: CommandLaunch, options: TransportOptions, events: TransportEvents): Transport {
  if (!isContainerEngine(launch.command, THIS_SYSTEM) && missingProgram(launch, THIS_SYSTEM) === undefined) {
    return new StdioTransport({ launch }, options, events);
  }
  return new DeferredTransport(async (signal) => {
    const { findProgram, withContainer } = await import("./launch/prepare.ts");
    const plan = await findProgram(launch, options, signal);
    return () => new StdioTransport(withContainer(plan, options), options, events);
  }, events);
}

interface Running {
  readonly child: ServerProcess;
  readonly exitMonitor: ExitMonitor;
  readonly killer: ProcessTreeKiller;
}

class StdioTransport implements Transport {
  readonly name = "stdio";
  readonly hasSession = false;
  readonly pid: number | undefined;
  readonly process: ProcessInspector | undefined;

  readonly #options: TransportOptions;
  readonly #events: TransportEvents;
  readonly #outbox: Outbox;
  readonly #stderr: StderrLog;
  readonly #container: Container | undefined;
  readonly #descendants: Descendants | undefined;
  /** How long the process may take to end. */
  readonly #processTimeout: number;
  /** Undefined if the process could not be started. */
  readonly #running: Running | undefined;
  /** Why the transport is unusable, once it has ended or been closed. */
  #over: Fault | undefined;
  #closing: Promise<void> | undefined;

  constructor({ launch, failedSearch, container }: Plan, options: TransportOptions, events: TransportEvents) {
    this.#options = options;
    this.#events = events;
    this.#stderr = new StderrLog(options.redact, (line) => events.output("stderr", line));
    this.#container = container;
    this.#processTimeout = container?.processTimeout ?? options.closeTimeout;
    const fail = (error: unknown) => this.#end(spawnFault(launch, error, options.redact, failedSearch));
    if (failedSearch) setImmediate(fail, notFound());
    const followed = ON_WINDOWS || options.keepDetached ? undefined : withMarker(launch);
    const child = failedSearch ? undefined : spawnServer(followed ?? launch, fail);
    this.#descendants = child && followed && new Descendants(child.pid, followed, graceOf(this.#processTimeout));
    this.pid = child?.pid;
    this.process = child && new ProcessInspector(child.pid, options.clock);
    this.#outbox = new Outbox(child?.stdin);
    this.#running = child && this.#attach(child);
  }

  request(id: number, json: Json): void {
    this.#descendants?.asked();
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

  setProtocolVersion(): void {}

  listen(): void {}

  stderrTail(): string {
    return this.#stderr.tail();
  }

  clearStderrTail(): void {
    this.#stderr.clearTail();
  }

  close(graceful: boolean): Promise<void> {
    this.#over ??= CLOSED;
    this.process?.close();
    this.#closing ??= this.#stop(graceful);
    return this.#closing;
  }

  #attach(child: ServerProcess): Running {
    const { clock } = this.#options;
    const grace = graceOf(this.#processTimeout);
    const tree: ProcessTree = ON_WINDOWS
      ? windowsTree(child, grace, this.#options.keepDetached)
      : new ProcessGroup(child.pid, grace);
    const killer = new ProcessTreeKiller(child, tree, clock);
    const reader = new StdoutReader(this.#options, {
      message: (message) => {
        tree.spoke?.();
        if (this.#over) return;
        this.#descendants?.heard();
        this.#events.message(message);
      },
      unreadable: (id, fault) => {
        if (!this.#over) this.#events.failed(id, { fault, delivery: "unknown" });
      },
      noise: (line) => this.#events.output("noise", line),
    });
    const unpaceStdout = readPaced(child.stdout, clock, (chunk) => reader.push(chunk));
    const unpaceStderr = readPaced(child.stderr, clock, (chunk) => {
      this.process?.countStderr(chunk.length);
      this.#stderr.push(chunk);
    });
    // What a dead process left in its pipes is bounded, and must all be read before its end is reported.
    child.once("exit", unpaceStdout).once("exit", unpaceStderr);
    child.once("exit", () => this.#descendants?.exited());
    child.stderr.on("end", () => this.#stderr.flush());
    const exitMonitor = new ExitMonitor(child, clock, {
      began: () => this.#outbox.halt(),
      settled: (fault) => {
        reader.end();
        this.#end(fault(this.#stderr.tail()));
      },
    });
    return { child, exitMonitor, killer };
  }

  #end(fault: Fault): void {
    if (this.#over) return;
    this.#over = fault;
    this.#outbox.halt();
    this.#events.ended(fault, this.#outbox.unsent());
  }

  /** Fails a request that comes after `ended`, which would otherwise wait out its deadline. */
  #refuse(id: number, fault: Fault): void {
    queueMicrotask(() => {
      if (!this.#closing && this.#outbox.withdraw(id)) this.#events.failed(id, { fault, delivery: "not-sent" });
    });
  }

  async #stop(graceful: boolean): Promise<void> {
    const { clock } = this.#options;
    const since = clock.now();
    if (this.#running) await this.#stopProcess(this.#running, graceful);
    const left = await this.#container?.stop(clock, since);
    if (left) this.#events.output("stderr", `[the engine took longer than closeTimeout to end container ${left}]`);
  }

  async #stopProcess({ child, exitMonitor, killer }: Running, graceful: boolean): Promise<void> {
    exitMonitor.cancel();
    if (graceful) this.#outbox.finish();
    else this.#outbox.halt();
    const settling = this.#descendants?.settle(graceful);
    if (settling) await settling;
    if (graceful) child.stdin.end();
    else child.stdin.destroy();
    await killer.run(graceful, this.#processTimeout, this.#descendants);
    // The final output may still be in the pipe. Its end can't be awaited, since a process outside the group may hold
    // it open, but two turns of the event loop have a read between them.
    for (let turns = 0; turns < 2 && child.stderr.readable; turns++) await nextTurn();
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    // A process that is stuck in the kernel outlasts even KILL, and must not hold up the host's exit.
    child.unref();
    this.#stderr.flush();
  }
}
