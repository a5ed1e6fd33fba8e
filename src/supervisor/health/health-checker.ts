import { isDeepStrictEqual } from "node:util";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { DEFAULT_CHECK_INTERVAL, type HealthCheck } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { type CheckFacts, checkTimeout, type Failing, hasCheckTimedOut, maySendCheck } from "../../lifecycle/health.ts";
import { classifyFailure } from "../../lifecycle/request-failure.ts";
import { Body } from "../../protocol/body.ts";
import type { Entry } from "../../protocol/entries/entry.ts";
import { isInputRequired, paramsFor } from "../../protocol/eras.ts";
import { type ResponseBody, readError } from "../../protocol/message.ts";
import type { Listing } from "../catalog/catalog.ts";
import type { Connection } from "../connection/connection.ts";
import type { RpcFailure } from "../connection/rpc.ts";
import { toCause } from "../pool/causes.ts";
import type { Instance } from "../pool/instance.ts";
import type { Pool } from "../pool/pool.ts";
import { findCheckTool } from "./check-tool.ts";
import { reportUnhealthy } from "./report.ts";

/** How often a check that is due asks again whether it may be sent. */
const RETRY_MS = 1_000;

/** The checks on one connection, under one version of the setting. */
interface Schedule {
  readonly connection: Connection;
  readonly check: HealthCheck;
  /** When the next check is due, or else the deadline of the one that is running. */
  dueAt: number;
  running?: { readonly id: number; readonly facts: CheckFacts };
  /** The tool as it was found in a listing, or why it is refused. */
  found?: { readonly listing: Listing | undefined; readonly tool: Entry | string };
}

/**
 * Calls the `healthCheck` tool on one instance while that is ready, one check at a time. A check goes straight to the
 * connection, past the queue and the pending calls, so it starts no server, keeps none running, and is in no count.
 */
export class HealthChecker {
  /** It outlasts the connection, since a restart proves nothing. */
  failing: Failing | undefined;
  /** Why no checks are sent, if the setting names an unfit tool. */
  refusal: string | undefined;
  readonly #pool: Pool;
  readonly #instance: Instance;
  readonly #changed: () => void;
  readonly #timer: DeadlineTimer;
  #schedule: Schedule | undefined;

  constructor(pool: Pool, instance: Instance, changed: () => void) {
    this.#pool = pool;
    this.#instance = instance;
    this.#changed = changed;
    this.#timer = new DeadlineTimer(pool.context.clock, () => this.#due());
  }

  /** Follows a change of the instance's state or of the config. */
  update(): void {
    const { settings, isOnlyToList } = this.#pool.context;
    const check = settings.healthCheck;
    const connection = isOnlyToList() ? undefined : this.#instance.ready;
    const current = this.#schedule;
    if (current && current.connection === connection && isDeepStrictEqual(current.check, check)) return;
    this.stop();
    if (!connection || !check) return;
    this.#schedule = { connection, check, dueAt: 0 };
    this.#wait(this.#schedule, 0);
  }

  stop(): void {
    const schedule = this.#schedule;
    this.#schedule = undefined;
    this.#timer.clear();
    if (schedule?.running) schedule.connection.rpc.cancel(schedule.running.id, "The health check is no longer needed");
  }

  #wait(schedule: Schedule, delayMs: number): void {
    schedule.dueAt = this.#pool.context.clock.now() + delayMs;
    this.#timer.clear();
    this.#timer.scheduleBy(schedule.dueAt);
  }

  #due(): void {
    const schedule = this.#schedule;
    if (!schedule) return;
    const { connection, check, dueAt, running } = schedule;
    const { context, catalogLoader } = this.#pool;
    const now = context.clock.now();
    const facts = this.#factsOf(connection);
    if (running && hasCheckTimedOut(running.facts, facts, now - dueAt)) {
      connection.rpc.cancel(running.id, "The health check timed out");
      this.#failed(schedule, `got no answer within ${formatDuration(this.#timeoutOf(check))}`);
    } else if (running) {
      schedule.running = { ...running, facts };
      this.#wait(schedule, this.#timeoutOf(check));
    } else {
      catalogLoader.want("tools");
      if (maySendCheck(facts, dueAt, now) && !connection.lister.isLoading("tools")) this.#send(schedule, facts);
      else this.#timer.scheduleBy(now + RETRY_MS);
    }
  }

  #factsOf({ pendingCalls, rpc }: Connection): CheckFacts {
    const { status, state } = this.#instance;
    return {
      busy: pendingCalls.clients().size > 0,
      silent: status.silentSince !== undefined,
      lastHeardAt: rpc.lastHeardAt,
      throttledUntil: state.throttledUntil,
    };
  }

  #timeoutOf({ tool }: HealthCheck): number {
    const { callTimeout, tools } = this.#pool.context.settings;
    return checkTimeout(callTimeout, tools.overrides.get(tool)?.callTimeout);
  }

  #send(schedule: Schedule, facts: CheckFacts): void {
    const { context, catalog } = this.#pool;
    const { connection, check } = schedule;
    const { rpc } = connection;
    const listing = catalog.listing("tools");
    if (!schedule.found || schedule.found.listing !== listing)
      schedule.found = { listing, tool: findCheckTool(check.tool, context) };
    const { tool } = schedule.found;
    if (typeof tool === "string") {
      this.#refuse(schedule, tool);
      return;
    }
    const id = rpc.nextId();
    const params = paramsFor(rpc.era, Body.of({ name: check.tool, arguments: check.arguments ?? {} }), rpc.profile);
    schedule.running = { id, facts };
    this.#wait(schedule, this.#timeoutOf(check));
    const receiver = {
      answered: (answer: ResponseBody) => this.#answered(schedule, answer),
      failed: (failure: RpcFailure) => this.#lost(schedule, failure),
    };
    rpc.send(id, "tools/call", params, receiver, tool.headerParams);
  }

  #answered(schedule: Schedule, { result, error }: ResponseBody): void {
    if (error) {
      const { code } = readError(error);
      // The error may only mean that the session is lost, and then the check is sent again on a new one.
      void schedule.connection.checkSession(code).then(() => {
        if (schedule === this.#schedule) this.#failed(schedule, `was answered with JSON-RPC error ${code}`);
      });
    } else if (result?.fields.get("isError") === "true") {
      this.#failed(schedule, "returned an error");
    } else if (isInputRequired(result)) {
      this.#refuse(schedule, "asks for input, which a check can't give. Name another");
    } else {
      // Checks that pass leave no silence for a probe, yet only a probe that works restores trust in probes.
      if (this.#pool.context.traits.errsOnEveryProbe) void schedule.connection.probe();
      this.#conclude(schedule, undefined, undefined);
    }
  }

  #lost(schedule: Schedule, failure: RpcFailure): void {
    const { connection } = schedule;
    const { fault, final, status } = failure;
    // The end of the connection has a cause of its own.
    if (final) return;
    if (status === 429) {
      this.#conclude(schedule, this.failing, this.refusal);
      const cause = toCause(this.#pool.context, fault, "ready", connection.number);
      this.#instance.handle({ type: "call-failed", epoch: connection.number, cause });
      return;
    }
    const isIsolated = classifyFailure(failure, connection.rpc.transport?.hasSession ?? false) === "isolated";
    void Promise.resolve(isIsolated || connection.probe()).then(() => {
      if (schedule === this.#schedule) this.#failed(schedule, `failed: ${fault.message}`, fault);
    });
  }

  #failed(schedule: Schedule, how: string, underlying?: Fault): void {
    const { context } = this.#pool;
    const { tool } = schedule.check;
    const epoch = schedule.connection.number;
    const fault: Fault = {
      kind: "unhealthy",
      message: `The health check "${tool}" ${how}`,
      hint: `Check the server's credentials and the services that it uses. To see the tool's own answer, run \`upkeep call ${context.name} ${tool}\`.`,
    };
    const previous = underlying && toCause(context, underlying, "ready", epoch);
    const cause = toCause(context, fault, "ready", epoch, previous);
    const { failing } = this;
    // The same failure on the same connection is no news.
    if (failing?.cause.message === cause.message && failing.cause.epoch === epoch) {
      this.#conclude(schedule, failing, undefined);
      return;
    }
    this.failing = { since: failing?.since ?? cause.at, cause };
    this.#conclude(schedule, this.failing, undefined);
    reportUnhealthy(this.#instance, cause);
    this.#changed();
  }

  #refuse(schedule: Schedule, why: string): void {
    const { log, redact } = this.#pool.context;
    const refusal = oneLine(redact(`healthCheck is not run: "${schedule.check.tool}" ${why}.`));
    if (refusal !== this.refusal) log.warn(refusal);
    this.#conclude(schedule, this.failing, refusal);
  }

  #conclude(schedule: Schedule, failing: Failing | undefined, refusal: string | undefined): void {
    const isNews = failing !== this.failing || refusal !== this.refusal;
    this.failing = failing;
    this.refusal = refusal;
    schedule.running = undefined;
    if (schedule === this.#schedule) this.#wait(schedule, schedule.check.interval ?? DEFAULT_CHECK_INTERVAL);
    if (isNews) this.#changed();
  }
}
