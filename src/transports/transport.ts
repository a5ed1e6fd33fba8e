import type { SecureContext } from "node:tls";
import type { Clock } from "../base/clock.ts";
import type { Redact } from "../base/redact.ts";
import type { TlsSettings } from "../config/settings.ts";
import type { Delivery, Fault } from "../lifecycle/cause.ts";
import type { ProcessState } from "../lifecycle/silence.ts";
import type { Json } from "../protocol/json.ts";
import type { Message, Response } from "../protocol/message.ts";
import type { CookieJar } from "./http/cookie-jar.ts";
import type { TransportName } from "./name.ts";

/** Header names are in lower case. Transports without headers ignore them. */
export type Headers = Readonly<Record<string, string>>;

/** What it takes to go on with a Streamable HTTP session on another transport, or to delete it. */
export interface HttpSession {
  readonly id: string;
  readonly protocolVersion: string | undefined;
  /** A load balancer may have pinned the session by one of these. */
  readonly cookies: CookieJar;
}

/** What the system reports of a server's processes. Where it reports nothing, they seem asleep. */
export interface ProcessEvidence {
  /** Whether `state` costs so little that it may be asked of a server that is not silent. */
  readonly isCheap: boolean;
  /** How much they have written to stderr. */
  readonly stderrBytes: number;
  state(): ProcessState;
  cpuMs(): number | undefined;
  /** When the first of them was spawned, by the clock that dates files. */
  readonly startedAt: number;
  /**
   * Their memory in bytes, or undefined where the system does not tell. It never rejects. If a cheap upper bound is no
   * more than `exactAbove`, that is the result.
   */
  memoryBytes(exactAbove?: number): Promise<number | undefined>;
}

/**
 * The pipe or HTTP client under one connection to a server. A transport moves messages and reports typed faults. It
 * decides nothing: the lifecycle's rules say what a fault means for the server, and whether a call is sent again. No
 * method throws, and none calls back into `TransportEvents` before it has returned.
 */
export interface Transport {
  readonly name: TransportName;
  readonly pid: number | undefined;
  /** Set where the server is a process of upkeep's own, which a new one can replace. */
  readonly process?: ProcessEvidence;
  /** Whether the server has given this transport an `Mcp-Session-Id`. */
  readonly hasSession: boolean;
  /** The session that can outlive this transport, until the server has answered a DELETE for it. */
  readonly session?: HttpSession;

  /** Leaves the session open, even at a graceful close. */
  keepSession?(): void;

  /** Sends a request. Unless it is abandoned, its answer, `failed` or `ended` follows if the server ever reacts. */
  request(id: number, json: Json, headers?: Headers): void;

  /**
   * Sends a notification or a response. Resolves once it is accepted, or to the fault if it is not; never rejects.
   * On stdio, accepted means queued. How many may be pending is capped, and over HTTP so is how long.
   */
  post(json: Json, headers?: Headers): Promise<Fault | undefined>;

  /**
   * Gives up a request: drops it if it is still unwritten, and closes its response stream if it has one.
   * Returns false only if it is certain that the server has not been sent it, and now never will be.
   */
  abandon(id: number): boolean;

  /** Sets the version that the legacy handshake agreed on, which every later HTTP request names in a header. */
  setProtocolVersion(protocolVersion: string): void;

  /** Opens, and keeps reopening, legacy Streamable HTTP's GET stream. Elsewhere it does nothing. */
  listen(): void;

  /** The redacted end of what the process has written to stderr; empty for a URL. */
  stderrTail(): string;
  clearStderrTail(): void;

  /**
   * Ends the transport and all that it owns within `closeTimeout`; never rejects, and may be called again. `graceful`
   * first gives a process time to exit after stdin closes, and DELETEs a session. From this call on, only `output` is
   * reported.
   */
  close(graceful: boolean): Promise<void>;
}

export interface RequestFailure {
  readonly fault: Fault;
  /** `rejected` is for 401, 403, 404 and 429 on the request's own POST, never on a resuming GET. */
  readonly delivery: Delivery;
  /** The HTTP status of the request's own POST, where that refused it. */
  readonly status?: number;
  /** The JSON-RPC error in that refusal's body, whatever its id. */
  readonly response?: Response;
  /** That error's message, or else the body's plain text, with secrets masked. */
  readonly reason?: string;
  /** The credentials could not be renewed, so that no request will get through for now. */
  readonly lockedOut?: boolean;
  /** `Credentials.provide` has failed. */
  readonly lacksHeaders?: boolean;
}

export interface TransportEvents {
  /** `stream` is the id of the request on whose own HTTP response stream the message came. */
  message(message: Message, stream?: number): void;
  /** One request will get no answer. The transport itself stays open. */
  failed(id: number, failure: RequestFailure): void;
  /**
   * The transport has ended. This is reported once, after every message that had arrived. `unsent` lists the requests
   * that never reached the server.
   */
  ended(fault: Fault, unsent: readonly number[]): void;
  /** Something outside any request suggests that the server is gone, such as a GET stream that can't be reopened. */
  requestProbe(): void;
  /** A redacted line of stderr, or of whatever else the server wrote that is not JSON-RPC. */
  output(source: "stderr" | "noise", line: string): void;
}

/** A request that the server answered with 401 or 403. */
export interface Denial {
  readonly failure: RequestFailure;
  /** The `WWW-Authenticate` header, or empty. */
  readonly challenge: string;
  /** The `Authorization` header that the request had. */
  readonly sent: string | undefined;
  /** What `renewedHeaders` gave for the request. */
  readonly renewed?: Headers;
  /** What `provide` gave for the request. */
  readonly provided?: Headers;
  /** The request had been denied before, and was sent again. */
  readonly repeated: boolean;
}

export type Provided = { readonly headers: Headers } | { readonly fault: Fault };

/** Supplies a transport with an `Authorization` header that changes over time. No method rejects or waits forever. */
export interface Credentials {
  /** Is asked first, for each request. A fault keeps the request from being sent. */
  readonly provide?: () => Promise<Provided>;
  /**
   * Returns the header for a request that is about to be sent. The result is a promise only if a read or renewal is
   * needed first.
   */
  header(): string | undefined | Promise<string | undefined>;
  /** The entry's own headers whose values have changed since the transport was opened. */
  renewedHeaders?(): Headers | undefined;
  /** Resolves to "resend" if there is a better header by now, and otherwise to the failure to report. */
  denied(denial: Denial): Promise<"resend" | RequestFailure>;
}

/** A cache that outlives connections, because parsing the default root certificates takes tens of milliseconds. */
export type SecureContexts = WeakMap<TlsSettings, SecureContext>;

export interface TransportOptions {
  /** A session to go on with, in place of a handshake. */
  readonly session?: HttpSession;
  readonly secureContexts?: SecureContexts;
  readonly credentials?: Credentials;
  /** The pool's cookies. Without them, cookies last as long as the transport. */
  readonly cookies?: CookieJar;
  readonly clock: Clock;
  readonly redact: Redact;
  readonly maxMessageSize: number;
  readonly closeTimeout: number;
  /** Whether the descendants that a server has detached are left running when it ends. */
  readonly keepDetached?: boolean;
}
