import type { Timer } from "../../base/clock.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { Body } from "../../protocol/body.ts";
import { type Json, joinMembers, type Members } from "../../protocol/json.ts";
import { type ResponseBody, readError } from "../../protocol/message.ts";
import { membersOf } from "../../protocol/scanner.ts";
import type { ServerRequest } from "../client.ts";
import { ownAnswer } from "../connection/client-profile.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Call, CallLocation } from "./call.ts";

const MAX_ROUNDS = 100;
const MAX_INPUT_REQUESTS = 64;
/** A server that asks for nothing but another try, as when it sheds load, gets a pause that grows by this much. */
const PAUSE_MS = 25;

export interface RoundEvents {
  /** The call has its new params. */
  gathered(call: Call): void;
  failed(call: Call, fault: Fault): void;
}

/** Whether upkeep must gather the input that a result asks for, rather than hand the result to the caller. */
export function needsGathering(call: Call, result: Body, context: PoolContext): boolean {
  if (!call.request.caller.takesInputRequired) return true;
  return requestsIn(result).some(({ method }) => ownAnswer(context, method) !== undefined);
}

function requestsIn(result: Body): { key: string; method: string; params: Body }[] {
  return [...membersOf(result.fields.get("inputRequests"))].map(([key, json]) => {
    const request = Body.parse(json);
    const params = request.fields.get("params");
    return { key, method: request.string("method") ?? "", params: params ? Body.parse(params) : Body.EMPTY };
  });
}

/** One round of a modern server's `input_required`, put to the caller as the requests that a legacy server would send. */
export class Round implements CallLocation {
  readonly #call: Call;
  readonly #events: RoundEvents;
  readonly #open = new Set<ServerRequest>();
  readonly #responses: Members = new Map();
  #timer: Timer | undefined;

  constructor(call: Call, events: RoundEvents) {
    this.#call = call;
    this.#events = events;
    call.location = this;
  }

  start(result: Body, context: PoolContext): void {
    const { clock, settings, name: server } = context;
    const call = this.#call;
    const requests = requestsIn(result);
    const requestState = result.fields.get("requestState");
    if (++call.rounds > MAX_ROUNDS || requests.length > MAX_INPUT_REQUESTS) {
      this.#fail({
        kind: "protocol",
        message: `The server asked for over ${MAX_ROUNDS} rounds of input, or over ${MAX_INPUT_REQUESTS} at once`,
      });
      return;
    }
    if (requests.length === 0) {
      this.#timer = clock.after(call.rounds * PAUSE_MS, () => this.#finish(requestState));
      return;
    }
    this.#timer = clock.after(call.endsAt - clock.now(), () =>
      this.#fail(timeoutFault("The client did not answer the server", "maxCallTime", settings.maxCallTime)),
    );
    for (const { key, method, params } of requests) {
      const request: ServerRequest = {
        server,
        instance: call.sentTo,
        method,
        params,
        answer: (answer) => this.#take(request, key, answer, requestState),
      };
      this.#open.add(request);
    }
    for (const request of this.#open) {
      const answer = ownAnswer(context, request.method);
      if (answer) request.answer(answer);
      else call.request.caller.asked(request);
    }
  }

  withdraw(): void {
    this.#timer?.cancel();
    this.#call.location = undefined;
    const open = [...this.#open];
    this.#open.clear();
    for (const request of open) request.onWithdrawn?.();
  }

  #take(request: ServerRequest, key: string, { result, error }: ResponseBody, requestState: Json | undefined): void {
    if (!this.#open.delete(request)) return;
    if (!result) {
      // The modern era has no way to tell a server that the client refused an input.
      const message = `The server needs ${request.method}, which the client refused: ${readError(error).message}`;
      this.#fail({ kind: "protocol", message, hint: "Use a client that can answer it." });
      return;
    }
    this.#responses.set(key, result.json);
    if (this.#open.size === 0) this.#finish(requestState);
  }

  #finish(requestState: Json | undefined): void {
    this.withdraw();
    const inputResponses = this.#responses.size > 0 ? joinMembers(this.#responses) : undefined;
    this.#call.params = this.#call.params.with({ inputResponses, requestState });
    this.#events.gathered(this.#call);
  }

  #fail(fault: Fault): void {
    this.withdraw();
    this.#events.failed(this.#call, fault);
  }
}
