// The life of a long-running command: it starts a service, handles signals, and exits.

import { systemClock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import { exportTraces } from "./traces/start.ts";

export interface Service {
  /** Resolves when there is nobody left to serve. */
  readonly finished?: Promise<void>;
  /** If it is set, SIGHUP calls it and does not stop the service. It never rejects. */
  readonly reload?: () => Promise<void>;
  close(): Promise<void>;
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** One Ctrl-C arrives twice under npm or npx: from the terminal, and passed on by the launcher. */
const SIGNAL_ECHO_MS = 100;
/** How long a reader that has stopped reading may hold up the exit. */
const LAST_OUTPUT_MS = 2_000;

/** Starts a service, and closes it once a signal has come or it has finished. */
export async function runUntilStopped(logger: Logger, start: () => Service | Promise<Service>): Promise<void> {
  let service: Service | undefined;
  const signalled = firstSignal(logger, () => service);
  const traces = await exportTraces(logger);
  try {
    service = await start();
    await Promise.race([signalled, service.finished ?? signalled]);
  } finally {
    await service?.close();
    await traces?.close();
    setTimeout(() => process.exit(), LAST_OUTPUT_MS).unref();
  }
}

/** A second signal exits at once, and leaves the servers to the guardian. */
function firstSignal(logger: Logger, service: () => Service | undefined): Promise<void> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) {
      process.on(signal, () => {
        const reload = signal === "SIGHUP" && service()?.reload;
        if (reload) {
          if (firstAt === undefined) void reload();
        } else if (firstAt === undefined) {
          firstAt = systemClock.now();
          logger.info(`Stopping on ${signal}, once running calls finish; a second signal stops at once`);
          resolve();
        } else if (systemClock.now() - firstAt > SIGNAL_ECHO_MS) {
          process.exit(0);
        }
      });
    }
  });
}
