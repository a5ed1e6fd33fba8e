// The rules for the instances of one pool: when they stop for being idle, how they restart, and what a reload does.
import { hasFailedRestart, type State, type StateName } from "./state.ts";

export interface PoolUsage {
  /** When the last call ended, or an instance last became ready. */
  readonly lastUsedAt: number;
  /** The pool has an unfinished call or a subscription. */
  readonly inUse: boolean;
  /** The pool is lazy, and was started only to fill its catalog. */
  readonly onlyToList: boolean;
  /** Whether a process may be in the middle of an abandoned write. It is asked only when the pool would stop. */
  mayBeWriting(): boolean;
}

const WRITE_RECHECK_MS = 1_000;

/** Whether a ready pool stops now for being idle. Otherwise, when to check again; `Infinity` means never. */
export function checkIdle(usage: PoolUsage, idleTimeout: number | undefined, now: number): "stop" | number {
  const stopAt = usage.lastUsedAt + (usage.onlyToList ? 0 : (idleTimeout ?? Infinity));
  if (stopAt > now) return stopAt;
  if (usage.inUse) return now + (idleTimeout ?? Infinity);
  return usage.mayBeWriting() ? now + WRITE_RECHECK_MS : "stop";
}

/** Whether an instance has finished starting or stopping. One whose next attempt is overdue is still starting. */
export function isSettled({ stage }: State, now: number): boolean {
  if (stage.name === "backoff") return stage.cleanedUp || stage.retryAt > now;
  if (stage.name === "ready") return stage.successor === undefined;
  return stage.name !== "starting" && stage.name !== "stopping";
}

export interface SettleRules {
  readonly drainTimeout: number;
  readonly closeTimeout: number;
  readonly startTimeout: number;
  readonly waitTimeout: number;
}

/** The longest that an instance may take to settle: a drain, a stop, a wait for its turn, a start and its clean-up. */
export function settleTimeout({ drainTimeout, closeTimeout, startTimeout, waitTimeout }: SettleRules): number {
  return drainTimeout + 2 * closeTimeout + startTimeout + waitTimeout;
}

interface HasState {
  readonly state: State;
}

const isReady = ({ state }: HasState) => state.stage.name === "ready";

/**
 * The steps of a rolling restart. Instances that serve nobody go first, together. The others go one at a time, so
 * that the rest go on serving.
 */
export function restartOrder<T extends HasState>(instances: readonly T[]): T[][] {
  const notServing = instances.filter((instance) => !isReady(instance));
  const serving = instances.filter(isReady).map((instance) => [instance]);
  return notServing.length > 0 ? [notServing, ...serving] : serving;
}

/** A rolling restart ends at a step that does not come back, so that a broken server does not take down the rest. */
export function continuesRestart(restarted: readonly HasState[], stoppedMeanwhile: boolean): boolean {
  return !stoppedMeanwhile && restarted.every((instance) => isReady(instance) && !hasFailedRestart(instance.state));
}

/** Whether a server is as it should be after a restart: serving, or at rest by choice. */
export const hasComeBack = (state: StateName): boolean => state === "ready" || state === "idle" || state === "stopped";

/** What another replica has reported of a server. */
export interface ReplicaReport {
  readonly state: StateName;
  /** It has restarted the server in its turn, and the server has not come back. */
  readonly hasFailed: boolean;
  /** Equal for replicas that start the server in the same way. */
  readonly entryDigest?: string;
  /** The callers for whom it is down, where each brings its own values. */
  readonly downFor?: readonly string[];
}

/**
 * The replica that a serving one must wait for before it restarts a server: one where the restart has failed, since it
 * would fail here too, or any at all while this is the only one that serves. A replica that is down for a single caller
 * may only have met a bad key, unless that caller is among those who are `served` here.
 */
export function blockingReplica<T extends ReplicaReport>(
  others: readonly T[],
  served: readonly string[],
): T | undefined {
  const mayServe = ({ state, downFor = [] }: T) =>
    hasComeBack(state) || (downFor.length === 1 && !served.some((name) => downFor.includes(name)));
  return others.find(({ hasFailed }) => hasFailed) ?? (others.some(mayServe) ? undefined : others[0]);
}

/** Whether a failed restart is over. A server also becomes idle when its callers leave, which is no recovery. */
export const hasRecovered = (state: StateName, hasNewEntry: boolean): boolean =>
  hasComeBack(state) && (state !== "idle" || hasNewEntry);

interface TurnStatus {
  readonly state: StateName;
  readonly perCaller?: {
    readonly downFor?: readonly string[];
    readonly faults?: readonly { readonly callers: readonly string[] }[];
  };
}

/**
 * Whether a restart has failed. It has not if the server is down only for callers for whom it was down before. A fault
 * that looks like a caller's own counts if that caller was `served` until the restart.
 */
export function hasFailedTurn(before: TurnStatus, after: TurnStatus, served: readonly string[]): boolean {
  const faulted = after.perCaller?.faults?.flatMap(({ callers }) => callers) ?? [];
  if (after.state === "idle") return served.some((name) => faulted.includes(name));
  const isAsBefore = after.perCaller?.downFor?.every((name) => before.perCaller?.downFor?.includes(name));
  return !hasComeBack(after.state) && !isAsBefore;
}

/**
 * Of the replicas where this one's entry has failed, one that has another entry by now. Its recovery says nothing for
 * the entry here, since a fixed config reaches replicas at different times.
 */
export function replicaWithFix<T extends ReplicaReport>(failedOn: readonly T[], ownDigest: string): T | undefined {
  return failedOn.find(({ entryDigest }) => entryDigest !== ownDigest);
}

/**
 * Whether an instance runs, or will start again unasked. Such a one counts towards `maxClients`, and is restarted by a
 * change of its files. Any other is at rest by choice.
 */
export function isActive({ stage }: State): boolean {
  if (stage.name === "stopping") return stage.next === "starting";
  return stage.name !== "idle" && stage.name !== "stopped";
}

/** An instance that is ready during a rolling or overlapping restart. */
export interface ServingFacts {
  /** It was started under an earlier version of the entry. */
  readonly outdated: boolean;
  /** The catalog holds its own tools. Pins and read-only tokens judge a call by the catalog. */
  readonly listed: boolean;
}

/**
 * The instances that may serve, once the catalog holds their tools. The earlier entry serves only while the new one
 * can't, so that no call reaches the old launch after one has reached the new.
 */
export function preferredForCalls<T extends ServingFacts>(ready: readonly T[]): readonly T[] {
  const current = ready.filter(({ outdated }) => !outdated);
  return current.length > 0 ? current : ready;
}

export interface ReloadFacts {
  readonly wasEnabled: boolean;
  readonly enabled: boolean;
  /** A setting has changed that a connection reads only as it opens. */
  readonly launchChanged: boolean;
  /** Every instance is stopped, or is about to be. */
  readonly stopped: boolean;
  /** Every instance is idle, and nothing uses the pool. */
  readonly idle: boolean;
  /** The pool's catalog is wanted even before a client uses the pool. */
  readonly needsCatalog: boolean;
}

/** What a pool's instances do when their config entry changes. A reload does not undo a person's `stop`. */
export function commandAfterReload(facts: ReloadFacts): "stop" | "restart" | undefined {
  if (facts.enabled !== facts.wasEnabled) return facts.enabled ? "restart" : "stop";
  if (facts.stopped || !facts.launchChanged) return undefined;
  return facts.idle && !facts.needsCatalog ? undefined : "restart";
}
