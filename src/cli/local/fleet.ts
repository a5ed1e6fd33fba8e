import { constants } from "node:os";
import { AuditSwitch } from "../../app/audit.ts";
import { systemRuntime } from "../../app/runtime.ts";
import { silentLogger } from "../../base/logger.ts";
import { oneLine } from "../../base/text.ts";
import type { FleetSettings, ServerSpec, Settings } from "../../config/settings.ts";
import { wholeEnvironment } from "../../config/variables/environment.ts";
import { keepLogs } from "../../host/logs/files.ts";
import { upkeepHome } from "../../store/home.ts";
import { Fleet } from "../../supervisor/fleet.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { Interrupted } from "../exit.ts";
import type { TraceExport } from "../traces/sdk.ts";
import { exportTraces } from "../traces/start.ts";
import { commandLogger } from "./logger.ts";

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** The servers that a command starts for itself. They stop when the command ends or is interrupted. */
export class LocalFleet {
  readonly #fleet: Fleet;
  #audit: AuditSwitch | undefined;
  #traces: TraceExport | undefined;
  readonly #interruption = new AbortController();
  readonly #interrupted: Promise<never>;
  readonly #interrupt = (signal: (typeof STOP_SIGNALS)[number]) =>
    this.#interruption.abort(new Interrupted(constants.signals[signal]));

  constructor(settings: FleetSettings, { persistent = false } = {}) {
    this.#fleet = new Fleet(settings, systemRuntime({ logger: silentLogger, persistent, storeUrl: settings.store }));
    this.#interrupted = new Promise((_, reject) => {
      this.signal.addEventListener("abort", () => reject(this.signal.reason));
    });
    this.#interrupted.catch(() => {});
    // Not `once`: during an atomic write, signal-exit kills the process if it finds no other listener.
    for (const signal of STOP_SIGNALS) process.on(signal, this.#interrupt);
  }

  get signal(): AbortSignal {
    return this.#interruption.signal;
  }

  /** Adds the server with a single instance, and with the current folder and variables as its workspace. */
  add(spec: ServerSpec, overrides: Partial<Settings>): Server {
    const forProject = spec.settings.isolation === "project";
    const folder = process.cwd();
    const env = wholeEnvironment(process.env);
    const { settings, ...here } = (forProject && spec.adapt?.({ folder, env })) || spec;
    const roots = settings.roots ?? (forProject ? [folder] : undefined);
    const single = { isolation: "shared", capabilities: "all", instances: 1, idleTimeout: undefined, roots } as const;
    const server = this.#fleet.add({ ...here, settings: { ...settings, ...single, ...overrides } });
    keepLogs(server, upkeepHome(process.env));
    return server;
  }

  /** Gives calls their audit lines and spans, where the config and the environment ask for them. */
  async recordCalls(): Promise<void> {
    const logger = commandLogger();
    this.#audit = new AuditSwitch(this.#fleet.runtime, logger);
    await this.#audit.set(this.#fleet.settings.audit);
    this.#traces = await exportTraces(logger);
  }

  unlessInterrupted<T>(work: Promise<T>): Promise<T> {
    return Promise.race([this.#interrupted, work]);
  }

  async close(): Promise<void> {
    await this.#fleet.close();
    await this.#audit?.close();
    await this.#traces?.close();
    for (const signal of STOP_SIGNALS) process.off(signal, this.#interrupt);
  }
}

/** Returns a getter for the server's latest stderr line, which is where a slow install reports its progress. */
export function followStderr(server: Server): () => string {
  let latest = "";
  server.onOutput((source, text) => {
    if (source === "stderr") latest = text;
  });
  return () => oneLine(latest, 200);
}
