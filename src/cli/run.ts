// The life of a long-running command, from its first server to its exit.

import type { SignInLink } from "../admin/dashboard/shapes.ts";
import { systemClock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import { Gateway } from "../gateway/gateway.ts";
import { serveStream } from "../gateway/wire/stdio.ts";
import { openControlSocket } from "../host/control/socket.ts";
import { upkeepHome } from "../store/home.ts";
import type { Fleet } from "../supervisor/fleet.ts";

/** The way in for clients. */
export interface Frontend {
  /** Resolves when there is nobody left to serve. */
  readonly abandoned?: Promise<void>;
  /** Where there is one, SIGHUP calls it rather than stopping. It never rejects. */
  readonly reload?: () => Promise<void>;
  /** Where it has a port, and so a dashboard. */
  newSignInLink?(): SignInLink;
  /** It takes requests until this has resolved. */
  unready?(): Promise<void> | void;
  close(): Promise<void> | void;
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** One Ctrl-C arrives twice under npm or npx: from the terminal, and passed on by the launcher. */
const SIGNAL_ECHO_MS = 100;
/** How long a reader that has stopped reading may hold up the exit. */
const LAST_OUTPUT_MS = 2_000;

export function stdioDoor(fleet: Fleet, server?: string): Frontend {
  const gateway = new Gateway(fleet);
  return {
    abandoned: serveStream(gateway, process.stdin, process.stdout, { server }),
    close() {
      gateway.close();
      process.stdin.destroy();
    },
  };
}

/** Serves a fleet that this user's commands can see, and stops in order: unready, drain, close. */
export function runUntilStopped(
  command: string,
  fleet: Fleet,
  logger: Logger,
  open: () => Frontend | Promise<Frontend>,
): Promise<void> {
  return serveUntilStopped(logger, async () => {
    let door: Frontend | undefined;
    const ownLink = () => door?.newSignInLink?.();
    const control = await openControlSocket(fleet, { home: upkeepHome(process.env), command, logger, ownLink });
    const close = async () => {
      await door?.unready?.();
      await fleet.close();
      await Promise.all([door?.close(), control.close()]);
    };
    try {
      door = await open();
      return { ...door, close };
    } catch (error) {
      await close();
      throw error;
    }
  });
}

/** Calls `open`, and closes its door once a signal has come or the door is abandoned. */
export async function serveUntilStopped(logger: Logger, open: () => Frontend | Promise<Frontend>): Promise<void> {
  let door: Frontend | undefined;
  const signalled = firstSignal(logger, () => door);
  try {
    door = await open();
    await Promise.race([signalled, door.abandoned ?? signalled]);
  } finally {
    await door?.close();
    setTimeout(() => process.exit(), LAST_OUTPUT_MS).unref();
  }
}

/** A second signal exits at once, and leaves the servers to the guardian. */
function firstSignal(logger: Logger, door: () => Frontend | undefined): Promise<void> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) {
      process.on(signal, () => {
        const reload = signal === "SIGHUP" && door()?.reload;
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

export const SYSTEM = { clock: systemClock, random: Math.random } as const;
