import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { oneLine, pluralize } from "../../base/text.ts";
import type { Launch, PerCaller, ServerSpec } from "../../config/settings.ts";
import { type CallerValues, fixValue } from "../../config/variables/caller.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { hasFailed } from "../../lifecycle/health.ts";
import { isActive } from "../../lifecycle/pool.ts";
import { isDown } from "../../lifecycle/state.ts";
import type { CallerToken } from "../client.ts";
import type { Pool } from "../pool/pool.ts";
import { changeBetween } from "../pool/reload-diff.ts";
import { scopedIdleTimeout } from "./pool-config.ts";
import type { PoolGroup } from "./pool-group.ts";

/** The pools of the callers whose values are equal. */
export interface CallerGroup {
  readonly key: string;
  readonly values: CallerValues;
  readonly group: PoolGroup;
  /** The tokens that have these values, and how to stop following each. */
  readonly tokens: Map<CallerToken, () => void>;
  usedAt: number;
}

/** What the callers' pools need of their server. */
export interface CallersOwner {
  readonly clock: Clock;
  spec(): ServerSpec;
  createGroup(spec: ServerSpec): PoolGroup;
  /** The token's values have changed, and its pools with them. */
  moved(token: CallerToken): void;
}

/** A group with nothing running holds only its catalogs, so many are kept, and for long. */
const MAX_AT_REST = 1_000;
const KEEP_AT_REST_MS = 86_400_000;
const SWEEP_MS = 60_000;

export const namesOf = ({ tokens }: CallerGroup): string[] => [...tokens.keys()].map(({ name }) => oneLine(name));

export const isServed = ({ group }: CallerGroup): boolean => group.all.some(({ best }) => best.ready);

export const isRunning = ({ instances }: Pool): boolean =>
  instances.some(({ state: { stage } }) => stage.name === "starting" || stage.name === "ready");

/** A pool that is down keeps its slot, since its next attempt asks for none. */
export const takesSlot = ({ instances }: Pool): boolean => instances.some(({ state }) => isActive(state));

/** Whether a caller's requests have the same `Authorization` as anyone's, as when its values only say who it is. */
export function sharesAuthorization(shown: Launch, own: Launch): boolean {
  if (shown.kind !== "url" || own.kind !== "url") return false;
  return own.headers.authorization !== undefined && own.headers.authorization === shown.headers.authorization;
}

const isPoolDown = ({ best }: Pool): boolean => isDown(best.state.stage);

/** The pools of an entry that uses `${caller:NAME}`. Callers share a group only if all those values are equal. */
export class Callers {
  readonly #owner: CallersOwner;
  readonly #byKey = new Map<string, CallerGroup>();
  readonly #byToken = new Map<CallerToken, CallerGroup>();
  readonly #sweepTimer: DeadlineTimer;

  constructor(owner: CallersOwner) {
    this.#owner = owner;
    this.#sweepTimer = new DeadlineTimer(owner.clock, () => this.#sweep());
  }

  get all(): CallerGroup[] {
    return [...this.#byKey.values()];
  }

  /** The values that the entry needs and the token lacks. */
  lackedBy(token: CallerToken | undefined): string[] {
    return this.#owner.spec().perCaller?.names.filter((name) => !token?.value(name)) ?? [];
  }

  /** Returns undefined for a caller who lacks a value. Making a group starts no process. */
  of(token: CallerToken | undefined): CallerGroup | undefined {
    const { perCaller } = this.#owner.spec();
    if (!token || token.isRevoked || !perCaller) return undefined;
    return this.#byToken.get(token) ?? (this.lackedBy(token).length > 0 ? undefined : this.#join(token, perCaller));
  }

  /**
   * Frees a slot for a pool that is about to start, by stopping one that is down, or else the one unused longest.
   * Returns the fault if it can't.
   */
  makeRoom(pool: Pool): Fault | undefined {
    if (takesSlot(pool)) return undefined;
    const { maxClients } = this.#owner.spec().settings;
    const holders = this.all.sort((a, b) => a.usedAt - b.usedAt).flatMap(({ group }) => group.all.filter(takesSlot));
    const surplus = holders.length + 1 - maxClients;
    if (surplus <= 0) return undefined;
    const downFirst = holders.sort((a, b) => Number(isPoolDown(b)) - Number(isPoolDown(a)));
    const spare = downFirst.filter(mayStop).slice(0, surplus);
    if (spare.length < surplus) {
      const message = `${pluralize(maxClients, "instance is", "instances are")} in use by callers with values of their own (maxClients)`;
      return { kind: "overloaded", message, hint: "Try again, or raise maxClients." };
    }
    for (const each of spare) each.command("evict");
    return undefined;
  }

  /** Takes a new version of the entry, with the same names of values. */
  reconfigure(perCaller: PerCaller): { hasChanged: boolean; hasDropped: boolean } {
    const outcome = { hasChanged: false, hasDropped: false };
    for (const each of this.all) {
      const { pools, all } = each.group;
      const spec = specFor(perCaller, each.key, each.values);
      // Its catalog is outdated, and listing again would start a process for a caller who may have left.
      if (
        all.every((pool) => pool.isUnused && !pool.isStopped && !takesSlot(pool)) &&
        changeBetween(pools.spec, spec) === "connection"
      ) {
        this.#remove(each);
        outcome.hasDropped = true;
      } else if (pools.reconfigure(spec)) {
        outcome.hasChanged = true;
      }
    }
    return outcome;
  }

  clear(): void {
    this.#sweepTimer.clear();
    for (const each of this.all) this.#remove(each);
  }

  #join(token: CallerToken, perCaller: PerCaller): CallerGroup {
    const values = new Map(perCaller.names.map((name) => [name, token.value(name) ?? ""]));
    const key = JSON.stringify([...values]);
    const joined = this.#byKey.get(key) ?? this.#add(key, values, perCaller);
    const unlisten = [
      token.revocation.add(() => this.#leave(token, joined)),
      token.valuesChanged.add(() => {
        if ([...values].every(([name, value]) => token.value(name) === value)) return;
        this.#leave(token, joined);
        this.#owner.moved(token);
      }),
    ];
    joined.tokens.set(token, () => {
      for (const stop of unlisten) stop();
    });
    this.#byToken.set(token, joined);
    return joined;
  }

  #leave(token: CallerToken, left: CallerGroup): void {
    left.tokens.get(token)?.();
    left.tokens.delete(token);
    this.#byToken.delete(token);
    if (left.tokens.size === 0) this.#remove(left);
  }

  #add(key: string, values: CallerValues, perCaller: PerCaller): CallerGroup {
    const { clock } = this.#owner;
    if (this.#byKey.size >= MAX_AT_REST + this.#owner.spec().settings.maxClients) {
      const [oldest] = this.all.filter(({ group }) => !group.all.some(isRunning)).sort((a, b) => a.usedAt - b.usedAt);
      if (oldest) this.#remove(oldest);
    }
    const group = this.#owner.createGroup(specFor(perCaller, key, values));
    const added = { key, values, group, tokens: new Map(), usedAt: clock.now() };
    this.#byKey.set(key, added);
    this.#sweepTimer.scheduleBy(clock.now() + SWEEP_MS);
    return added;
  }

  #remove(removed: CallerGroup): void {
    this.#byKey.delete(removed.key);
    for (const [token, unfollow] of removed.tokens) {
      unfollow();
      this.#byToken.delete(token);
    }
    removed.group.close();
  }

  /** A pool that is down never goes idle, and would go on trying a bad key for a caller who has left. */
  #sweep(): void {
    const now = this.#owner.clock.now();
    const idleTimeout = scopedIdleTimeout(this.#owner.spec().settings);
    for (const each of this.all) {
      const pools = each.group.all;
      if (pools.some((pool) => isRunning(pool) || !pool.isUnused)) continue;
      const keepFor = pools.some(({ best }) => hasFailed(best.state)) ? idleTimeout : KEEP_AT_REST_MS;
      if (now - each.usedAt >= keepFor) this.#remove(each);
    }
    if (this.#byKey.size > 0) this.#sweepTimer.scheduleBy(now + SWEEP_MS);
  }
}

/** A client's own instance keeps its state for as long as it would with no caller's values. */
function mayStop(pool: Pool): boolean {
  const holdsState = pool.owner && pool.hasServed && !isPoolDown(pool);
  const isAtRest = pool.instances.every(
    (instance) => instance.isSettled && !instance.mayBeWriting() && !instance.ready?.lister.isLoading("tools"),
  );
  return isAtRest && pool.isUnused && !holdsState;
}

function specFor(perCaller: PerCaller, key: string, values: CallerValues): ServerSpec {
  const spec = perCaller.read(values);
  const fix = fixValue(...perCaller.names);
  const shared = "If every caller is refused, check the entry's Authorization header, which they share.";
  return {
    ...spec,
    settings: { ...spec.settings, idleTimeout: scopedIdleTimeout(spec.settings) },
    // Cached catalogs are shared by definition, and must not be between callers. Only its digest is stored.
    definition: `${spec.definition} ${key}`,
    deniedHint: sharesAuthorization(perCaller.shown, spec.launch) ? `${shared} ${fix}` : fix,
    refusedStartHint: `The server may only have refused what one caller has brought. ${fix}`,
  };
}
