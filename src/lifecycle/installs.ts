/**
 * Which install of a package a start runs, and what is learned from the outcome.
 *
 * A start goes through steps until one of them serves. It begins with the newest install. One that has never worked
 * for this entry is on *trial* if another can stand in for it, and is *held back* once that other has started where it
 * failed. A failure that both share, such as a missing key, says nothing about the release, and holds nothing back.
 * An install is *proven* once it has answered a call, and is then never given up for an older one, unless it is damaged.
 */
import type { Cause } from "./cause.ts";

export interface Install {
  /** A digest of the versions of the package and of all its dependencies. A repair keeps it. */
  readonly id: string;
  readonly version: string;
  /** The name of the folder that holds it. A repair makes a new one. */
  readonly folder: string;
}

/** What is stored for one package spec under one set of installer settings. */
export interface Installs<I extends Install = Install> {
  /** Newest first. */
  readonly list: readonly I[];
  /** When the registry was last asked, in milliseconds since 1970. */
  readonly checkedAt: number;
}

interface Worked {
  readonly id: string;
  readonly startMs: number;
  /** It has started, but has yet to answer a call. */
  readonly isUnproven?: true;
}

/** What one entry has learned of the installs. Entries differ, since a release may drop a flag that only one uses. */
export interface StartRecord {
  /** The latest to have started comes first. */
  readonly worked: readonly Worked[];
  readonly heldBack?: { readonly id: string; readonly cause: Cause };
  /** The user wants the release that was held back tried again, with no limit but `startTimeout`. */
  readonly retries?: boolean;
  /** The launcher has served where upkeep could not install, so no start waits for an install again. */
  readonly needsLauncher?: boolean;
}

/** How often a spec asks for a new release: `@latest` does at every start, and an exact version never. */
export type Freshness = "hourly" | "daily" | "never";

/** `unlisted` means that the server started, but answered the listing of its tools with an error. */
export type Failure = "failed" | "damaged" | "unlisted";

export interface StartFacts<I extends Install = Install> {
  readonly installs: Installs<I>;
  readonly record: StartRecord;
  readonly freshness: Freshness;
  /** The installs that have failed in this start, by folder. */
  readonly failures: ReadonlyMap<string, Failure>;
  /** The kinds of step that this start has taken. */
  readonly taken: ReadonlySet<Step["kind"]>;
  readonly date: number;
}

export type Step<I extends Install = Install> =
  | { readonly kind: "install" | "check" | "launcher" | "give-up" }
  | { readonly kind: "repair"; readonly install: I; readonly hasFallback: boolean }
  /** A `tested` install must also list its tools and stay up for `SETTLE_MS`, before any call is sent to it. */
  | { readonly kind: "run"; readonly install: I; readonly tested: boolean; readonly limitMs: number };

export interface StartLimits {
  readonly startTimeout: number;
  readonly waitTimeout: number;
}

export const SETTLE_MS = 500;
/** What a release on trial gets beyond twice the start time of the one before it. */
const TRIAL_MARGIN_MS = 10_000;
const REGISTRY_WAIT_MS = 15_000;
const CHECK_INTERVAL_MS: Record<Freshness, number> = { hourly: 3_600_000, daily: 86_400_000, never: Infinity };
/** A server that no longer starts may have been fixed by a release, so it asks sooner. */
const FAILING_CHECK_INTERVAL_MS = 300_000;
const WORKED_KEPT = 2;

export const NO_STARTS: StartRecord = { worked: [] };

export const hasWorked = ({ worked }: StartRecord, install: Install): boolean =>
  worked.some(({ id }) => id === install.id);

export const isProven = ({ worked }: StartRecord, install: Install): boolean =>
  worked.some(({ id, isUnproven }) => id === install.id && !isUnproven);

/** The installs that a start may run, in the order to try them. */
function candidatesOf<I extends Install>({ list }: Installs<I>, record: StartRecord): I[] {
  const worked = record.worked.flatMap(({ id }) => list.filter((install) => install.id === id));
  // An entry that is new, or whose arguments have changed, can fall back on what has served other entries.
  const fallbacks = worked.length > 0 ? worked : list.slice(1, 2);
  return [...new Set([...list.slice(0, 1), ...fallbacks])].filter(({ id }) => id !== record.heldBack?.id);
}

export function nextStep<I extends Install>(facts: StartFacts<I>, limits: StartLimits): Step<I> {
  const { installs, record, failures, taken } = facts;
  if (taken.has("launcher")) return { kind: "give-up" };
  if (installs.list.length === 0)
    return { kind: taken.has("install") || record.needsLauncher ? "launcher" : "install" };

  const candidates = candidatesOf(installs, record);
  const failedIntact = (install: I) => (failures.get(install.folder) ?? "damaged") !== "damaged";
  const isTrusted = candidates.some((install) => isProven(record, install)) ? isProven : hasWorked;
  const lastResort = candidates.findIndex((install) => isTrusted(record, install) && failedIntact(install));
  const usable = lastResort < 0 ? candidates : candidates.slice(0, lastResort + 1);
  for (const [index, install] of usable.entries()) {
    const failure = failures.get(install.folder);
    const hasFallback = usable.slice(index + 1).some(({ folder }) => !failures.has(folder));
    if (failure === "damaged" && !taken.has("repair")) return { kind: "repair", install, hasFallback };
    if (failure) continue;
    const isOnTrial = hasFallback && !hasWorked(record, install);
    // The fallback takes the same test, so that a failure which both share is seen as such.
    const tested = isOnTrial || usable.slice(0, index).some(failedIntact);
    return { kind: "run", install, tested, limitMs: isOnTrial ? trialLimit(record, limits) : Infinity };
  }

  const unlisted = usable.find(({ folder }) => failures.get(folder) === "unlisted");
  if (unlisted) return { kind: "run", install: unlisted, tested: false, limitMs: Infinity };
  // Until an install has worked, the fault may lie in how upkeep installs or runs it.
  if (lastResort < 0) return { kind: "launcher" };
  const mayBeFixed = facts.freshness !== "never" && hasPassed(FAILING_CHECK_INTERVAL_MS, installs, facts.date);
  return { kind: mayBeFixed && !taken.has("check") ? "check" : "give-up" };
}

/** A release that hangs must leave the fallback time to start, and a waiting call time to be sent. */
function trialLimit({ worked, retries }: StartRecord, { startTimeout, waitTimeout }: StartLimits): number {
  if (retries) return Infinity;
  const margin = Math.min(TRIAL_MARGIN_MS, Math.max(waitTimeout / 3, 2 * SETTLE_MS));
  return Math.min(2 * (worked[0]?.startMs ?? 0) + margin, startTimeout / 2);
}

/** How long a start waits for the registry when it has something else to do: to fall back, or to report its cause. */
export const registryLimit = ({ startTimeout }: StartLimits): number => Math.min(REGISTRY_WAIT_MS, startTimeout / 4);

/** A clock that has been set back counts as time passed. */
const hasPassed = (intervalMs: number, { checkedAt }: Installs, date: number) =>
  Math.abs(date - checkedAt) >= intervalMs;

/** Whether a server that has started should look for a new release. */
export function isCheckDue(installs: Installs, record: StartRecord, freshness: Freshness, date: number): boolean {
  // A release that is held back may be fixed by a dependency, even where its own version is exact.
  const isUnsettled = installs.list.length === 0 || record.heldBack !== undefined;
  return hasPassed(CHECK_INTERVAL_MS[isUnsettled ? "hourly" : freshness], installs, date);
}

export interface Started {
  /** Undefined if the launcher serves. */
  readonly install: Install | undefined;
  readonly startMs: number;
  /** Why the newest install failed in this start, if it did so with its files intact. */
  readonly newestFailure: Cause | undefined;
}

export function afterStart(record: StartRecord, { list: [newest] }: Installs, started: Started): StartRecord {
  const { install, startMs, newestFailure } = started;
  if (!newest) return record.needsLauncher ? record : { ...record, needsLauncher: true };
  const stillHeld = record.heldBack?.id === newest.id ? record.heldBack : undefined;
  const isToBlame = newestFailure && install?.id !== newest.id;
  const heldBack = isToBlame ? { id: newest.id, cause: newestFailure } : stillHeld;
  const isKnown = !install || install.id === record.worked[0]?.id;
  if (isKnown && heldBack === record.heldBack) return record;
  if (isKnown) return { worked: record.worked, heldBack };
  const latest: Worked = { id: install.id, startMs, ...(!isProven(record, install) && { isUnproven: true }) };
  const others = record.worked.filter(({ id }) => id !== install.id);
  const proven = others.filter(({ isUnproven }) => !isUnproven);
  return { worked: [latest, ...(proven.length > 0 ? proven : others)].slice(0, WORKED_KEPT), heldBack };
}

/** The install has answered a call. From now on, a crash is not blamed on its release. */
export function afterProof(record: StartRecord, install: Install): StartRecord {
  if (isProven(record, install) || !hasWorked(record, install)) return record;
  const worked = record.worked.map((each) => (each.id === install.id ? { id: each.id, startMs: each.startMs } : each));
  return { ...record, worked };
}

/** What stood in for a release has failed too, so the release may not be to blame. The next start finds out. */
export const withoutHold = (record: StartRecord): StartRecord =>
  record.heldBack ? { ...record, heldBack: undefined } : record;

export interface Crash {
  readonly cause: Cause;
  /** The connection had lasted `stableAfter`, or had answered a caller. */
  readonly wasStable: boolean;
}

/** Whether the server ended by itself, and not because someone signalled it. */
export function isOwnFault(cause: Cause): boolean {
  return cause.kind !== "exited" || !["SIGKILL", "SIGTERM", "SIGINT", "SIGHUP"].includes(cause.signal ?? "");
}

/** A new release that crashes soon after its start has not worked after all. */
export function afterCrash(record: StartRecord, install: Install, { cause, wasStable }: Crash): StartRecord {
  if (wasStable || !isOwnFault(cause)) return record;
  if (record.heldBack) return record.heldBack.id === install.id ? record : withoutHold(record);
  const worked = record.worked.filter(({ id }) => id !== install.id);
  return isProven(record, install) || worked.length === 0 ? record : { worked, heldBack: { id: install.id, cause } };
}

/** The installs that are worth keeping: the newest, and those that some entry can fall back on. */
export function keptInstalls<I extends Install>(list: readonly I[], records: readonly StartRecord[]): I[] {
  return list.filter((install, index) => index === 0 || records.some((record) => hasWorked(record, install)));
}
