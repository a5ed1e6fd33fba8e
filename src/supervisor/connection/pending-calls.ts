import { TurnoverMap } from "../../base/churn.ts";
import { Alarm } from "../../base/deadline-timer.ts";
import type { Delivery, Fault } from "../../lifecycle/cause.ts";
import { defersProbes, type Silence, silenceAfter } from "../../lifecycle/probes.ts";
import { isRepeatable } from "../../lifecycle/replay.ts";
import { paramsFor } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import type { Answer } from "../../protocol/message.ts";
import type { Call, Place } from "../calls/call.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { Site } from "../pool/context.ts";
import { callProfile } from "./client-profile.ts";
import type { Link, LinkFailure, Receiver } from "./rpc.ts";

export interface FlightEvents {
  answered(flight: Flight, answer: Answer): void;
  /** The flight is still in the table: what the failure means may take a probe to learn. */
  failed(flight: Flight, failure: LinkFailure): void;
  /** `impatient`: only the caller's own, shorter limit ran out, which says nothing about the server. */
  timedOut(flight: Flight, fault: Fault, delivery: Delivery, impatient: boolean): void;
  cancelled(): void;
}

/** One send of a call. */
export class Flight implements Receiver, Place {
  readonly id: number;
  readonly call: Call;
  readonly callTimeout: number;
  /** Decided by what the tool said of itself when the call was sent. */
  repeatable: boolean;
  /** When its `callTimeout` began, and how many messages the server had sent by then. */
  renewedAt = 0;
  heard = 0;
  deadline = 0;
  /** Open questions that it may be waiting for. While there are any, `callTimeout` stands still. */
  pauses = 0;
  /** Open questions that its caller was given. */
  questions = 0;
  readonly #flights: Flights;

  constructor(flights: Flights, id: number, call: Call, callTimeout: number, repeatable: boolean) {
    this.#flights = flights;
    this.id = id;
    this.call = call;
    this.callTimeout = callTimeout;
    this.repeatable = repeatable;
  }

  get dueAt(): number {
    return this.pauses > 0 ? this.call.endsAt : Math.min(this.deadline, this.call.endsAt);
  }

  /** False once it has been answered, lost or given up. */
  get isFlying(): boolean {
    return this.call.place === this;
  }

  answered(answer: Answer): void {
    if (this.#flights.land(this)) this.#flights.events.answered(this, answer);
  }

  failed(failure: LinkFailure): void {
    if (this.isFlying) this.#flights.events.failed(this, failure);
  }

  withdraw(_: Call, reason: string): void {
    this.#flights.giveUp(this, reason);
    this.#flights.events.cancelled();
  }
}

/** A call that was given up, and that the server may still be working on. */
interface Ghost {
  readonly id: number;
  /** One that never left, as when the pipe was full, only counts towards the server's silence. */
  readonly sent: boolean;
  readonly clientId: string;
  readonly heard: number;
  readonly heardAtCancel: number;
  /** Until when it defers probes. */
  deadline: number;
  /** Until when a question might be its. */
  until: number;
}

const MAX_GHOSTS = 4_096;

/** The calls that one connection has been sent and has not answered, with their deadlines. */
export class Flights {
  readonly events: FlightEvents;
  readonly #link: Link;
  readonly #site: Site;
  readonly #alarm: Alarm;
  readonly #flying = new TurnoverMap<number, Flight>();
  readonly #ghosts = new Map<number, Ghost>();
  /** Ghosts were dropped for want of room, so until then nobody can be sure whose a question is. */
  #hauntedUntil = -Infinity;
  #silence: Silence | undefined;
  #stopped = false;

  constructor(link: Link, site: Site, events: FlightEvents) {
    this.#link = link;
    this.#site = site;
    this.events = events;
    this.#alarm = new Alarm(site.clock, () => this.#expire());
  }

  get size(): number {
    return this.#flying.size;
  }

  get(id: number | undefined): Flight | undefined {
    return id === undefined ? undefined : this.#flying.get(id);
  }

  /** Oldest first. */
  of(clientId: string): Flight[] {
    return this.#flying.values().filter(({ call }) => call.request.caller.client.id === clientId);
  }

  send(call: Call): void {
    const link = this.#link;
    const { settings, catalog, clock } = this.#site;
    const { method, caller, timeout, ownRoots = false } = call.request;
    const name = call.tool;
    const tool = name === undefined ? undefined : catalog.tool(name);
    const override = name === undefined ? undefined : settings.tools.overrides.get(name);
    const repeatable = isRepeatable(override?.replay ?? settings.replay, method, tool);
    const flight = new Flight(this, link.nextId(), call, override?.callTimeout ?? settings.callTimeout, repeatable);
    const now = clock.now();
    call.place = flight;
    call.endsAt = Math.min(call.endsAt, now + settings.maxCallTime);
    this.#flying.set(flight.id, flight);
    this.renew(flight, timeout === undefined ? now : call.renewedAt);

    const profile = link.era === "modern" ? callProfile(this.#site, caller.client.profile, ownRoots) : link.profile;
    let params = paramsFor(link.era, call.params, profile, caller.logLevel);
    // Many tools report progress only if given a token, and progress is what keeps a long call alive.
    if (name !== undefined || params.meta.has("progressToken"))
      params = params.withMeta({ progressToken: String(flight.id) as Json });
    link.send(flight.id, method, params, flight, tool?.mirrors);
  }

  renew(flight: Flight, from = this.#site.clock.now()): void {
    flight.renewedAt = flight.call.renewedAt = from;
    flight.heard = this.#link.heard;
    flight.deadline = from + (flight.call.request.timeout ?? flight.callTimeout);
    if (!this.#stopped) this.#alarm.ringBy(flight.dueAt);
  }

  /** Takes a flight out of the table. Returns false if it was cancelled or has timed out meanwhile. */
  land(flight: Flight): boolean {
    if (!this.#flying.delete(flight.id)) return false;
    flight.call.place = undefined;
    return true;
  }

  /** Cancels it upstream. Returns whether the server may have been sent it. */
  giveUp(flight: Flight, reason: string): boolean {
    this.land(flight);
    const sent = this.#link.cancel(flight.id, reason);
    if (!this.#stopped) this.#haunt(flight, sent);
    return sent;
  }

  /** The server has answered a call that was given up. */
  layGhost(id: number): void {
    this.#ghosts.delete(id);
  }

  /** The client that every unanswered call belongs to, cancelled ones included. */
  soleClient(): string | undefined {
    const clients = new Set(this.#sentGhosts().map(({ clientId }) => clientId));
    for (const { call } of this.#flying.values()) clients.add(call.request.caller.client.id);
    return clients.size === 1 && this.#site.clock.now() >= this.#hauntedUntil ? [...clients][0] : undefined;
  }

  defersProbes(): boolean {
    const working = [...this.#flying.values(), ...this.#sentGhosts().filter(({ deadline }) => deadline !== Infinity)];
    return working.some((call) => defersProbes(call, this.#silence, this.#link.heard));
  }

  /** The callers of the flights that fail with the connection may still cancel the others, which sets no timer. */
  stop(): void {
    this.#stopped = true;
    this.#alarm.clear();
    this.#ghosts.clear();
  }

  #sentGhosts(): Ghost[] {
    return [...this.#ghosts.values()].filter(({ sent }) => sent);
  }

  #haunt(flight: Flight, sent: boolean): void {
    const { id, heard, renewedAt, callTimeout, call } = flight;
    const deadline = Math.max(flight.deadline, renewedAt + callTimeout);
    const until = sent ? Math.max(deadline, this.#site.clock.now() + callTimeout) : deadline;
    if (this.#ghosts.size >= MAX_GHOSTS) {
      if (sent) this.#hauntedUntil = Math.max(this.#hauntedUntil, until);
      return;
    }
    const clientId = call.request.caller.client.id;
    this.#ghosts.set(id, { id, sent, clientId, heard, heardAtCancel: this.#link.heard, deadline, until });
    this.#alarm.ringBy(deadline);
  }

  #expire(): void {
    const now = this.#site.clock.now();
    for (const flight of this.#flying.values()) {
      if (!flight.isFlying) continue;
      if (flight.dueAt > now) this.#alarm.ringBy(flight.dueAt);
      else this.#timeOut(flight, now);
    }
    for (const ghost of this.#ghosts.values()) {
      if (ghost.deadline <= now) {
        if (ghost.heard === this.#link.heard) this.#silence = silenceAfter(this.#silence, ghost.id, ghost.heard);
        ghost.deadline = Infinity;
      }
      // A server that has said nothing since may not even have read the cancellation.
      if (ghost.sent && ghost.until <= now && ghost.heardAtCancel === this.#link.heard)
        ghost.until = now + this.#site.settings.callTimeout;
      if (ghost.until <= now) this.#ghosts.delete(ghost.id);
      else this.#alarm.ringBy(Math.min(ghost.deadline, ghost.until));
    }
  }

  #timeOut(flight: Flight, now: number): void {
    const { call, callTimeout } = flight;
    const limit = call.request.timeout ?? callTimeout;
    const overall = call.endsAt <= now;
    const fault = overall
      ? timeoutFault("The call did not end", "maxCallTime", this.#site.settings.maxCallTime)
      : timeoutFault("No answer or progress", "callTimeout", limit);
    const sent = this.giveUp(flight, fault.message);
    this.events.timedOut(flight, fault, sent ? "unknown" : "not-sent", !overall && limit < callTimeout);
  }
}
