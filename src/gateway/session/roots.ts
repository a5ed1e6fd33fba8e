import { type Clock, within } from "../../base/clock.ts";
import type { Workspace } from "../../config/settings.ts";
import { Body } from "../../protocol/body.ts";
import { detached, type Json } from "../../protocol/json.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import type { Client, ServerRequest } from "../../supervisor/client.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { type Resumable, SuspendedCall, type SuspendedCalls } from "../eras/suspended-calls.ts";
import type { Exchange } from "../exchange.ts";
import type { SessionWorkspace } from "../types.ts";

/** How long a call waits for its client's roots. A later answer still counts, for later calls. */
export const ROOTS_WAIT_MS = 5_000;
const MAX_ROOTS_SIZE = 2 ** 20;

export interface ClientRootsEvents {
  /** Sends a request to a legacy client. */
  ask(serverRequest: ServerRequest): void;
  /** The roots have changed. */
  rootsChanged(): void;
}

/** A session's workspace. The client is asked for its roots when they decide which instance serves it. */
export class ClientRoots implements SessionWorkspace {
  readonly attached: Workspace | undefined;
  roots: Json | undefined;
  hasLeft = false;
  readonly #clock: Clock;
  readonly #events: ClientRootsEvents;
  #settled = false;
  #pending: { readonly serverRequest: ServerRequest; readonly done: Promise<void> } | undefined;

  constructor(attached: Workspace | undefined, clock: Clock, events: ClientRootsEvents) {
    this.attached = attached;
    this.#clock = clock;
    this.#events = events;
  }

  lacksRoots(server: Server, client: Client): boolean {
    return !this.#settled && server.choosesPoolByRoots(client);
  }

  /** The client has said that its roots have changed, so a response that is still on its way is outdated too. */
  invalidate(): void {
    const serverRequest = this.#pending?.serverRequest;
    this.#pending = undefined;
    this.#settled = false;
    serverRequest?.onWithdrawn?.();
    serverRequest?.answer({ result: Body.EMPTY });
  }

  leave(): void {
    this.hasLeft = true;
  }

  async loadRoots(): Promise<void> {
    const deadline = this.#clock.now() + ROOTS_WAIT_MS;
    while (!this.#settled && this.#clock.now() < deadline) await (this.#pending?.done ?? this.#ask());
  }

  /** An error response leaves the roots as they are, as it would on a direct connection. */
  acceptRoots({ result }: ResponseBody): void {
    const roots = rootsIn(result);
    this.#settled = true;
    if (roots === undefined || roots === this.roots) return;
    this.roots = roots;
    this.#events.rootsChanged();
  }

  #ask(): Promise<void> {
    let answered = () => {};
    const isLatest = () => this.#pending?.serverRequest === serverRequest;
    const serverRequest = rootsRequest((answer) => {
      if (isLatest()) this.acceptRoots(answer);
      answered();
    });
    const answer = new Promise<void>((resolve) => {
      answered = resolve;
    });
    const done = within(this.#clock, ROOTS_WAIT_MS, answer).then(() => {
      this.#settled ||= isLatest();
    });
    this.#pending = { serverRequest, done };
    this.#events.ask(serverRequest);
    return done;
  }
}

/**
 * Requests a modern client's roots. Such a client can be asked only in the response to one of its calls, so the call is
 * suspended, and proceeds in the exchange that brings the roots.
 */
export function requestRootsInCall(
  exchange: Exchange,
  suspendedCalls: SuspendedCalls,
  proceed: (continuation: Exchange, answer: ResponseBody) => void,
): void {
  let latest = exchange;
  const call: Resumable = {
    get exchange() {
      return latest;
    },
    attach(continuation) {
      latest = continuation;
    },
    cancel: () => suspended.end(),
  };
  const suspended = new SuspendedCall(call, suspendedCalls, ROOTS_WAIT_MS);
  suspended.ask(rootsRequest((answer) => proceed(latest, answer)));
}

/** The list in a client's result for `roots/list`, if it has one of a bearable size. */
export function rootsIn(result: Body | undefined): Json | undefined {
  const roots = result?.fields.get("roots");
  return roots?.[0] === "[" && roots.length <= MAX_ROOTS_SIZE ? detached(roots) : undefined;
}

function rootsRequest(answer: ServerRequest["answer"]): ServerRequest {
  return { server: "", method: "roots/list", params: Body.EMPTY, answer };
}
