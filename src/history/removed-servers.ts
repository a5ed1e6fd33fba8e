import { withoutCalls } from "./incidents.ts";
import type { CallRecord, Cause, Incident, Segment, ServerOverview, ServerStatus, Totals } from "./shapes.ts";
import { NO_TOTALS, sumOf } from "./totals.ts";
import { type Traffic, totalsOf } from "./traffic.ts";

export const REMOVED_KEPT = 50;

/** What is kept of a removed server. It is plain data, so that the server itself can be freed. Lists are newest first. */
export interface RemovedServer {
  readonly status: ServerStatus;
  readonly segments: Segment[];
  readonly incidents: Incident[];
  readonly incidentCount: number;
  readonly calls: CallRecord[];
  readonly faults: ReadonlyMap<Cause["kind"], number>;
  /** It goes on counting the calls that finish while the server drains. */
  readonly traffic: Traffic;
}

const totalsOfRemoved = ({ traffic, incidentCount }: RemovedServer) => totalsOf(traffic, incidentCount);

export function overviewOfRemoved(server: RemovedServer, date: number): ServerOverview {
  const { status, segments, traffic, incidents } = server;
  const incident = incidents[0] && withoutCalls(incidents[0]);
  return { status, segments, buckets: traffic.buckets(date), totals: totalsOfRemoved(server), incident };
}

/** The servers that a reload has removed or renamed. Of all but the latest, only the totals are kept. */
export class RemovedServers {
  readonly #byName = new Map<string, RemovedServer>();
  #olderTotals = NO_TOTALS;

  /** Oldest first. */
  get all(): RemovedServer[] {
    return [...this.#byName.values()];
  }

  get totals(): Totals {
    return sumOf([this.#olderTotals, ...this.all.map(totalsOfRemoved)]);
  }

  get(name: string): RemovedServer | undefined {
    return this.#byName.get(name);
  }

  add(server: RemovedServer): void {
    this.#byName.set(server.status.name, server);
    for (const oldest of this.all.slice(0, -REMOVED_KEPT)) {
      this.#byName.delete(oldest.status.name);
      this.#olderTotals = sumOf([this.#olderTotals, totalsOfRemoved(oldest)]);
    }
  }

  /** Hands a server's past to a new one of the same name. */
  take(name: string): RemovedServer | undefined {
    const server = this.#byName.get(name);
    this.#byName.delete(name);
    return server;
  }
}
