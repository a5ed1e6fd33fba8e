import { setCapped } from "../../base/capped.ts";
import type { Launch, PerCaller } from "../../config/settings.ts";
import { isExplainedByCause } from "../../lifecycle/admission.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import { type Failing, failsForAll, hasFailed, isCallersOwn } from "../../lifecycle/health.ts";
import { transportOf } from "../connection/handshake.ts";
import type { Pool } from "../pool/pool.ts";
import type { CallerFault, ServerStatus } from "../status.ts";
import { type CallerGroup, isRunning, isServed, namesOf, sharesAuthorization } from "./callers.ts";
import type { PoolGroup } from "./pool-group.ts";
import { statusOf } from "./status.ts";

const MAX_FAULTS = 20;

/** A 401 to an `Authorization` that all callers share counts as failed calls do: it may be the server's, if it meets all. */
function sharedKeyRefusal({ pools, all }: PoolGroup, shown: Launch, now: number): Failing | undefined {
  if (!sharesAuthorization(shown, pools.spec.launch)) return undefined;
  const { cause } = all.find(({ best }) => isExplainedByCause(best.state, now))?.best.state ?? {};
  return cause?.kind === "unauthorized" ? { since: cause.at, cause } : undefined;
}

/** The status of a server whose callers bring their own values. One caller's trouble is shown apart from the server's. */
export class CallersStatus {
  /** A fault stays its caller's own once it was found to be, even after the other callers have gone idle. */
  readonly #own = new WeakSet<Cause>();
  /** The values that have failed since the server last worked for anyone, and whose they were. They outlast their pools. */
  readonly #failed = new Map<string, readonly string[]>();
  #latest: Cause | undefined;
  /** The last fault that was not a caller's own. */
  #cause: Cause | undefined;

  /** `unused` is the default pool, which never starts. */
  of(unused: Pool, { names, shown }: PerCaller, callers: readonly CallerGroup[]): ServerStatus {
    const { log, clock } = unused.context;
    const isOwn = (cause: Cause, caller?: CallerGroup) => {
      const others = callers.filter((each) => each !== caller).flatMap(({ group }) => group.all);
      const states = others.map(({ best }) => best.state);
      if (isCallersOwn(cause, states, this.#hasFailedOthers(caller))) this.#own.add(cause);
      return this.#own.has(cause);
    };
    const hasCause = ({ group }: CallerGroup) =>
      group.all.some(({ instances }) => instances.some(({ state }) => state.cause === log.cause));
    if (log.cause && log.cause !== this.#latest && !isOwn(log.cause, callers.find(hasCause))) this.#cause = log.cause;
    this.#latest = log.cause;

    const faults: CallerFault[] = [];
    const counted: Pool[] = [];
    const downFor = new Set<CallerGroup>();
    for (const caller of callers) {
      let fault = caller.group.health.failing?.cause;
      for (const pool of caller.group.all) {
        const { state } = pool.best;
        const cause = isExplainedByCause(state, clock.now()) ? state.cause : undefined;
        if (cause && isOwn(cause, caller)) fault = cause;
        else counted.push(pool);
        if (cause && cause !== fault) downFor.add(caller);
      }
      if (fault) faults.push({ callers: namesOf(caller), cause: fault });
    }

    // A pool at rest says nothing of the server, except for the catalog that it has.
    const active = counted.filter(({ isIdle }) => !isIdle);
    const atRest = counted.filter(({ catalog }) => catalog.identity).slice(0, 1);
    const { cause: _, ...status } = statusOf(unused, active.length > 0 ? active : atRest);
    const failingOf = ({ group }: CallerGroup) => group.health.failing ?? sharedKeyRefusal(group, shown, clock.now());
    const failing = callers.flatMap((caller) => failingOf(caller) ?? []);
    const inUse = callers.filter((caller) => failingOf(caller) || caller.group.all.some(isRunning));
    return {
      ...status,
      transport: status.transport ?? transportOf({ launch: shown, traits: unused.context.traits }),
      ...(this.#cause && { cause: this.#cause }),
      ...(failsForAll(failing.length, inUse.length) && { failing: failing[0] }),
      perCaller: {
        values: [...names],
        faults: faults.slice(0, MAX_FAULTS),
        ...(downFor.size > 0 && { downFor: [...downFor].slice(0, MAX_FAULTS).flatMap(namesOf) }),
      },
    };
  }

  /** Called at every change of state, since nobody may read the status before a failed pool is gone. */
  noteFailures(callers: readonly CallerGroup[]): void {
    if (callers.some(isServed)) {
      this.#failed.clear();
      return;
    }
    for (const caller of callers)
      if (caller.group.all.some(({ best }) => hasFailed(best.state)))
        setCapped(this.#failed, caller.key, namesOf(caller), MAX_FAULTS);
  }

  /** Neither one value that several callers share, nor one caller's several values, says anything of the server. */
  #hasFailedOthers(caller: CallerGroup | undefined): boolean {
    const own = caller ? namesOf(caller) : [];
    return [...this.#failed].some(([key, names]) => key !== caller?.key && names.some((name) => !own.includes(name)));
  }
}
