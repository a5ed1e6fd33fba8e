/**
 * The life of one instance, as a pure function: `step(state, event) -> { state, effects }`.
 *
 * Every attempt to connect has a new *epoch* number, which each event from that connection carries. An event from any
 * other epoch is dropped first, and each kind of event counts only in the stages that wait for it. That is why fifty
 * failures on one dead connection cost one restart, and a failure that races a requested stop costs none.
 *
 * With `overlap`, a planned restart stays in `ready` and makes its attempt there, as a *successor* with an epoch of its
 * own. Only its success or its failure counts, and whatever else ends that stage ends the successor too.
 *
 * Only this file starts attempts and changes stages. It does no I/O and reads no clock: time and randomness come in
 * with the event, and the only timer is the one that `dueAt` asks for. The diagram in docs/lifecycle.md is drawn by
 * running it.
 */
import { backoffAfter, failuresAt, isStable, retryAfterEnd } from "./backoff.ts";
import type { Cause } from "./cause.ts";
import {
  type Down,
  type Effect,
  type Event,
  type FailureFacts,
  isDown,
  type Ready,
  type Rules,
  type Stage,
  type State,
  type Stopping,
  successorOf,
  type Throttle,
} from "./state.ts";

export interface Step {
  readonly state: State;
  readonly effects: readonly Effect[];
}

type FailureEvent = FailureFacts & { readonly cause: Cause; readonly now: number };

/** This long after a failure, a call may bring the next attempt forward, so that a fixed server is used soon. */
const EARLY_RETRY_AFTER_MS = 5_000;
const AT_ONCE = ["backoff", 0] as const;

export function step(state: State, event: Event, rules: Rules): Step {
  const { stage } = state;
  if (stage.name !== "ready" || stage.successor === undefined) return transition(state, event, rules);
  if ("epoch" in event && event.epoch === stage.successor) return successorReported(state, stage, event);
  const next = transition(state, event, rules);
  if (successorOf(next.state) === stage.successor) return next;
  return { ...next, effects: ["discard-successor", ...next.effects] };
}

function transition(state: State, event: Event, rules: Rules): Step {
  if ("epoch" in event ? event.epoch !== state.epoch : state.closed) return stay(state);
  const { stage } = state;
  const { now } = event;
  switch (event.type) {
    case "start":
      return start(state, now);
    case "restart":
      return restart(state, now, rules);
    case "stop":
      return stop(state, "stopped", now, rules);
    case "close":
      return stop({ ...state, closed: true }, "stopped", now, rules);
    case "idle":
      return stage.name === "ready" ? stop(state, "idle", now, rules) : stay(state);
    case "evict":
      return stage.name === "ready" || isDown(stage) ? stop(state, "idle", now, rules) : stay(state);
    case "call-arrived":
      return callArrived(state, now, rules);
    case "credentials":
      return stage.name === "unauthorized" ? retryNow(state, stage, now) : stay(state);
    case "throttle":
      return throttle(state, event);
    case "connected":
      return stage.name === "starting" ? enter(state, { ...stage, name: "ready", readyAt: now }) : stay(state);
    case "silence":
      return stage.name === "ready" ? enter(state, { ...stage, silence: event.silence }) : stay(state);
    case "call-failed":
      return stay(stage.name === "ready" ? callFailed(state, event.cause, now) : state);
    case "expired":
      return expired(state, event, rules);
    case "failed":
      return failed(state, event, rules);
    case "over-memory":
      return stage.name === "ready" ? overMemory(state, stage, event, rules) : stay(state);
    case "drained":
      return stage.name === "stopping" ? endDrain(state, stage) : stay(state);
    case "closed":
      if (stage.name === "stopping") return stage.drainBy === undefined ? afterStop(state, stage, now) : stay(state);
      return isDown(stage) ? retryIfDue(state, { ...stage, cleanedUp: true }, now) : stay(state);
    case "due":
      if (now < dueAt(state)) return stay(state);
      if (stage.name === "stopping") return endDrain(state, stage);
      return isDown(stage) ? retryIfDue(state, stage, now) : stay(state);
  }
}

/** When the machine wants a `due` event. */
export function dueAt({ stage }: State): number {
  if (stage.name === "stopping") return stage.drainBy ?? Infinity;
  return isDown(stage) && stage.cleanedUp ? stage.retryAt : Infinity;
}

const stay = (state: State): Step => ({ state, effects: [] });
const enter = (state: State, stage: Stage, ...effects: Effect[]): Step => ({ state: { ...state, stage }, effects });

const nextEpoch = ({ epoch, lastSuccessor = 0 }: State) => Math.max(epoch, lastSuccessor) + 1;

function startAttempt(state: State, renewal = false): Step {
  return enter({ ...state, epoch: nextEpoch(state) }, { name: "starting", renewal }, "connect");
}

function startSuccessor(state: State, stage: Ready): Step {
  const successor = nextEpoch(state);
  const next = { ...state, lastSuccessor: successor, restarts: state.restarts + 1 };
  return enter(next, { ...stage, successor }, "connect-successor");
}

function successorReported(state: State, { successor, ...stage }: Ready, event: Event & { epoch: number }): Step {
  const { epoch, now } = event;
  if (event.type === "connected")
    return enter({ ...state, epoch }, { name: "ready", renewal: false, readyAt: now }, "promote-successor");
  if (event.type !== "failed" && event.type !== "expired") return stay(state);
  return enter({ ...state, cause: event.cause }, { ...stage, restartFailed: true }, "discard-successor");
}

/** Counts as a failure, so that a process which never stays within the limit for `stableAfter` backs off. */
function overMemory(state: State, stage: Ready, event: Event & { type: "over-memory" }, rules: Rules): Step {
  const { cause, now, random } = event;
  if (stage.successor !== undefined || (rules.overlap && now < (state.toleratedUntil ?? -Infinity))) return stay(state);
  const failures = (stage.restartFailed ? state.failures : failuresAt(state, event.aliveUntil, rules)) + 1;
  const next = { ...state, failures, cause };
  const backoff = backoffAfter(cause, failures, random, rules);
  if (!rules.overlap)
    return enter(next, { name: "stopping", next: "starting", drainBy: now + rules.drainTimeout, backoff }, "drain");
  const [, delay] = backoffAfter(cause, failures + 1, random, rules);
  return startSuccessor({ ...next, toleratedUntil: now + delay }, stage);
}

function retryIfDue(state: State, stage: Down, now: number): Step {
  return stage.cleanedUp && now >= stage.retryAt
    ? startAttempt({ ...state, restarts: state.restarts + 1 })
    : enter(state, stage);
}

/** Brings the next attempt forward. If it can't start yet, the stage becomes `backoff`, in which calls wait for it. */
function retryNow(state: State, stage: Down, now: number): Step {
  return retryIfDue(state, { ...stage, name: "backoff", retryAt: Math.max(now, state.throttledUntil) }, now);
}

/** Starts an instance that has no connection, as soon as Retry-After allows. */
function startWhenAllowed(state: State, now: number): Step {
  if (now >= state.throttledUntil) return startAttempt(state);
  return enter(state, { name: "backoff", failedAt: now, retryAt: state.throttledUntil, cleanedUp: true });
}

function start(state: State, now: number): Step {
  const { stage } = state;
  if (stage.name === "starting" || stage.name === "ready") return stay(state);
  // An explicit start overrides Retry-After.
  const unthrottled = { ...state, throttledUntil: -Infinity };
  if (stage.name === "stopping") return enter(unthrottled, { ...stage, next: "starting", backoff: undefined });
  return isDown(stage) ? retryNow(unthrottled, stage, now) : startAttempt(unthrottled);
}

function restart(state: State, now: number, rules: Rules): Step {
  const reset = { ...state, failures: 0, throttledUntil: -Infinity, toleratedUntil: undefined };
  if (rules.overlap && state.stage.name === "ready") return startSuccessor(reset, state.stage);
  const running = state.stage.name === "ready" || state.stage.name === "starting";
  return running ? stop({ ...reset, restarts: state.restarts + 1 }, "starting", now, rules) : start(reset, now);
}

function callArrived(state: State, now: number, rules: Rules): Step {
  const { stage } = state;
  if (stage.name === "idle") return startWhenAllowed(state, now);
  if (stage.name === "stopping" && stage.next === "idle") return enter(state, { ...stage, next: "starting" });
  if (!isDown(stage) || (stage.name === "unauthorized" && !rules.rereadsSecrets)) return stay(state);
  return now - stage.failedAt >= EARLY_RETRY_AFTER_MS && now >= state.throttledUntil
    ? retryNow(state, stage, now)
    : stay(state);
}

function stop(state: State, next: Stopping["next"], now: number, rules: Rules): Step {
  const { stage } = state;
  if (stage.name === "idle" || stage.name === "stopped") return enter(state, { name: "stopped" });
  if (stage.name === "stopping") return enter(state, { ...stage, next, backoff: undefined });
  const failures = failuresAt(state, now, rules);
  return enter({ ...state, failures }, { name: "stopping", next, drainBy: now + rules.drainTimeout }, "drain");
}

function endDrain(state: State, stage: Stopping): Step {
  return stage.drainBy === undefined ? stay(state) : enter(state, { ...stage, drainBy: undefined }, "close");
}

function afterStop(state: State, { next, backoff }: Stopping, now: number): Step {
  if (backoff) {
    const [name, delay] = backoff;
    const retryAt = Math.max(now + delay, state.throttledUntil);
    return retryIfDue(state, { name, failedAt: now, retryAt, cleanedUp: true }, now);
  }
  return next === "starting" ? startWhenAllowed(state, now) : enter(state, { name: next });
}

/**
 * The Retry-After that a step has learned of, for the server's other instances. One that is shorter than this instance's
 * own counts too, since a restart may have cleared the longer one in the others.
 */
export function learnedThrottle(before: State, { cause, throttledUntil }: State, now: number): Throttle | undefined {
  if (!cause || (cause === before.cause && throttledUntil <= before.throttledUntil)) return undefined;
  const until = Math.min(throttledUntil, retryAfterEnd(cause, now));
  return until > now ? { type: "throttle", until, cause } : undefined;
}

function callFailed(state: State, cause: Cause, now: number): State {
  const throttled = cause.kind === "http" && cause.status === 429;
  return {
    ...state,
    cause,
    throttledUntil: throttled ? Math.max(state.throttledUntil, retryAfterEnd(cause, now)) : state.throttledUntil,
  };
}

function throttle(state: State, { until, cause }: Throttle): Step {
  const { stage } = state;
  if (until <= state.throttledUntil) return stay(state);
  const throttled = { ...state, cause, throttledUntil: until };
  return isDown(stage) ? enter(throttled, { ...stage, retryAt: Math.max(stage.retryAt, until) }) : stay(throttled);
}

/** An expired session is renewed without counting a failure, unless the previous renewal never worked either. */
function expired(state: State, event: FailureEvent, rules: Rules): Step {
  const { stage } = state;
  const free = stage.name === "ready" && (!stage.renewal || event.served || isStable(stage, event.now, rules));
  if (!free || event.now < state.throttledUntil) return failed(state, event, rules);
  const renewed = startAttempt({ ...state, failures: failuresAt(state, event.now, rules) }, true);
  return { ...renewed, effects: ["discard", ...renewed.effects] };
}

function failed(state: State, event: FailureEvent, rules: Rules): Step {
  const { stage } = state;
  const { cause, now, aliveUntil } = event;
  if (stage.name !== "starting" && stage.name !== "ready") return stay(state);
  if (cause.kind === "exited" && cause.exitCode === 0 && !event.busy && isStable(stage, aliveUntil, rules)) {
    const next = rules.lazy ? "idle" : "starting";
    return enter({ ...state, failures: 0 }, { name: "stopping", next, drainBy: undefined }, "close");
  }
  const failures = event.byCall ? 1 : failuresAt(state, aliveUntil, rules) + 1;
  const throttledUntil = Math.max(state.throttledUntil, retryAfterEnd(cause, now));
  const [name, delay] = event.byCall ? AT_ONCE : backoffAfter(cause, failures, event.random, rules);
  const retryAt = Math.max(now + delay, throttledUntil);
  const next = { ...state, failures, cause, throttledUntil };
  const down = { name, failedAt: now, retryAt, cleanedUp: false };
  if (event.mayFinish) return enter({ ...next, hasRetired: true }, down, "retire");
  // A retired process may hold a port or a lock that its successor needs.
  if (state.hasRetired && stage.name === "starting")
    return enter({ ...next, hasRetired: false }, down, "discard", "discard-retired");
  return enter(next, down, "discard");
}
