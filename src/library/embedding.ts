import { systemClock } from "../base/clock.ts";
import { type EntryContext, readEntry } from "../config/entry.ts";
import type { FleetSettings, ServerSpec } from "../config/settings.ts";
import { Body } from "../protocol/body.ts";
import { changeNotice } from "../protocol/listings.ts";
import { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server.ts";
import type { HostClient } from "./host-client.ts";

/** The supervisor inside a host program: one fleet, and the host as its client. It stores nothing on disk. */
export class Embedding {
  readonly client: HostClient;
  readonly fleet: Fleet;
  /** What the host has asked each server to log. */
  readonly logLevels = new WeakMap<Server, string>();

  constructor(settings: FleetSettings, client: HostClient) {
    this.client = client;
    this.fleet = new Fleet(settings, { clock: systemClock, random: Math.random, logger: client.logger });
    this.fleet.notices.add((pool, notice) => {
      if ((pool.owner?.id ?? client.id) === client.id || !this.fleet.get(pool.name)?.isolated) client.notified(notice);
    });
    this.fleet.relistings.add((pool, kind) =>
      client.notified({ server: pool.name, method: changeNotice(kind), params: Body.EMPTY }),
    );
  }
}

/** An entry that the host gives as an object. */
export function readGivenEntry(
  name: string,
  config: unknown,
  client: HostClient,
  context?: Partial<EntryContext>,
): ServerSpec {
  return readEntry(name, config, {
    env: process.env,
    folder: process.cwd(),
    warn: (message) => client.logger.warn(message),
    ...context,
  });
}
