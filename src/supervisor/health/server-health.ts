import { isoTime } from "../../base/clock.ts";
import type { Cause, Fault } from "../../lifecycle/cause.ts";
import {
  afterFailure,
  type CallFailure,
  type FailedCalls,
  type Failing,
  isFailing,
  judgeCallFault,
  judgeErrorAnswer,
  showsHealth,
} from "../../lifecycle/health.ts";
import { type ResponseBody, readError } from "../../protocol/message.ts";
import type { Call } from "../calls/call.ts";
import { toCause } from "../pool/causes.ts";
import type { Instance } from "../pool/instance.ts";
import type { Pool } from "../pool/pool.ts";
import type { ServerStatus } from "../status.ts";
import { HealthChecker } from "./health-checker.ts";
import { reportUnhealthy } from "./report.ts";

/**
 * Tells whether one server is failing. Calls are counted for the server as a whole, since an instance that has failed
 * may get no further call with which to recover.
 */
export class ServerHealth {
  readonly #changed: () => void;
  readonly #checkers = new Map<Instance, HealthChecker>();
  #failedCalls: FailedCalls | undefined;
  #failing: Failing | undefined;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  /** Runs `healthCheck` on the pool's instances, for as long as it is set. */
  watch(pool: Pool): void {
    const own = new Map<Instance, HealthChecker>();
    pool.changes.add(() => {
      const wanted = pool.context.settings.healthCheck ? pool.instances : [];
      for (const [instance, checker] of own) {
        if (wanted.includes(instance) && !instance.state.closed) continue;
        own.delete(instance);
        this.#checkers.delete(instance);
        checker.stop();
      }
      for (const instance of wanted) {
        if (instance.state.closed) continue;
        const checker = own.get(instance) ?? new HealthChecker(pool, instance, this.#changed);
        own.set(instance, checker);
        this.#checkers.set(instance, checker);
        checker.update();
      }
    });
  }

  /** The earliest sign that the server is failing, from its calls or its health checks. */
  get failing(): Failing | undefined {
    let failing = this.#failing;
    for (const { failing: check } of this.#checkers.values())
      if (check && (!failing || check.since < failing.since)) failing = check;
    return failing;
  }

  /** Adds what is known of the server's health to its status. A stopped server is not failing, but may be once started. */
  describe(status: ServerStatus, isStopped: boolean): ServerStatus {
    if (isStopped) return status;
    const { failing } = this;
    for (const { refusal } of this.#checkers.values())
      if (refusal && !status.catalog.problems.includes(refusal)) status.catalog.problems.unshift(refusal);
    return failing ? { ...status, failing } : status;
  }

  /** Runs for every call, so a success must stay cheap. */
  settled(pool: Pool, call: Call, answer: ResponseBody | undefined, cause: Cause | undefined): void {
    if ((call.outcome === "ok" && !this.#failedCalls) || !showsHealth(call.request.method)) return;
    if (call.outcome === "ok") {
      const wasFailing = this.#failing !== undefined;
      this.#failedCalls = this.#failing = undefined;
      if (wasFailing) this.#changed();
      return;
    }
    const instance = call.sentTo === undefined ? undefined : pool.instances[call.sentTo];
    if (!instance || namesUnknownTool(call, pool)) return;
    if (answer) this.#count(judgeErrorAnswer(answer.error && readError(answer.error).code), pool, instance);
    // A cause that the instance has not kept was not the server's fault, such as a caller's own short timeout.
    else if (cause && cause === instance.state.cause) this.#count(judgeCallFault(cause), pool, instance, cause);
  }

  #count(failure: CallFailure | undefined, { context }: Pool, instance: Instance, given?: Cause): void {
    if (!failure) return;
    const calls = afterFailure(this.#failedCalls, failure, context.clock.now());
    this.#failedCalls = calls;
    if (this.#failing && given) this.#failing = { ...this.#failing, cause: given };
    if (this.#failing || !isFailing(calls)) return;
    const { epoch } = instance.state;
    const cause = given ?? toCause(context, errorsInARow(calls), "ready", epoch);
    this.#failing = { since: isoTime(context.clock, calls.firstAt), cause };
    if (!given) reportUnhealthy(instance, cause);
    this.#changed();
  }
}

/** Many servers answer an unknown tool with `isError`, so it takes the listing to tell. */
function namesUnknownTool({ tool }: Call, { catalog }: Pool): boolean {
  return tool !== undefined && catalog.isListedWhole("tools") && !catalog.tool(tool);
}

function errorsInARow({ unanswered, error }: FailedCalls): Fault {
  const count = unanswered + error;
  return { kind: "unhealthy", message: `${count === 1 ? "A call" : `${count} calls in a row`} ended in an error` };
}
