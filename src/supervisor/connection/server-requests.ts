import { setCapped } from "../../base/capped.ts";
import type { Timer } from "../../base/clock.ts";
import { Listeners } from "../../base/listeners.ts";
import type { Body } from "../../protocol/body.ts";
import { detached, type Json } from "../../protocol/json.ts";
import { type Answer, ErrorCode, errorAnswer, type Notification, type Request } from "../../protocol/message.ts";
import { createdTask, relatedTask } from "../../protocol/tasks.ts";
import type { Client, Question, Recipient } from "../client.ts";
import type { Site } from "../pool/context.ts";
import { ownAnswer } from "./client-profile.ts";
import type { Flight, Flights } from "./pending-calls.ts";
import { type Link, ownId } from "./rpc.ts";

const MAX_QUESTIONS = 256;
const MAX_TASKS = 10_000;
const ROOTS_WAIT_MS = 1_000;
/** Nothing tells when a server has acted on its roots. */
const ROOTS_GRACE_MS = 50;

const OWNER_UNCERTAIN =
  'upkeep can\'t tell which client this request is for, since the server is shared. Set isolation: "client" on it.';

/** A task outlives the call that made it, and so does its progress token. */
interface Task {
  readonly client: Client;
  readonly callId: number;
  readonly progressToken: Json | undefined;
}

interface OpenQuestion {
  readonly question: Question;
  readonly timer: Timer;
  readonly paused: readonly Flight[];
  readonly carrier: Flight | undefined;
}

/** Takes a server's requests and notifications to the client that they are for, and to no other. */
export class Inbox {
  readonly #link: Link;
  readonly #instance: number;
  readonly #site: Site;
  readonly #flights: Flights;
  readonly #questions = new Map<Json, OpenQuestion>();
  readonly #tasks = new Map<string, Task>();
  readonly #closings = new Listeners();
  #askedForRoots = false;
  #stopped = false;

  constructor(link: Link, instance: number, site: Site, flights: Flights) {
    this.#link = link;
    this.#instance = instance;
    this.#site = site;
    this.#flights = flights;
  }

  /** Notes the task that a result hands out, if it does. */
  noteTask({ id, call }: Flight, result: Body): void {
    // A modern task is polled or subscribed to, so nothing about it comes unasked.
    const taskId = this.#link.era === "legacy" ? createdTask(result) : undefined;
    if (taskId === undefined) return;
    const token = call.params.meta.get("progressToken");
    const task = { client: call.request.caller.client, callId: id, progressToken: token && detached(token) };
    setCapped(this.#tasks, detached(taskId), task, MAX_TASKS);
  }

  notified({ method, params }: Notification, stream: number | undefined): void {
    const notice = { server: this.#site.name, instance: this.#instance, method, params };
    if (method === "notifications/progress") {
      this.#progress(params);
    } else if (method === "notifications/cancelled") {
      const id = params.fields.get("requestId");
      if (id !== undefined) this.#close(id)?.onWithdrawn?.();
    } else if (method === "notifications/resources/updated" || method === "notifications/tasks") {
      this.#site.announce(notice);
    } else {
      const { flights, client } = this.#ownerOf(method, params, stream);
      const recipient = flights[0]?.call.request.caller ?? client;
      if (recipient) recipient.notified(notice);
      else if (relatedTask(method, params) === undefined) this.#site.announce(notice);
    }
  }

  asked({ id, method, params }: Request, stream: number | undefined): void {
    this.#askedForRoots ||= method === "roots/list";
    const answer = ownAnswer(this.#site, method);
    if (answer) {
      this.#link.respond(id, answer);
      return;
    }
    const { flights, client } = this.#ownerOf(method, params, stream);
    const carrier = flights.find(({ questions }) => questions === 0) ?? flights[0];
    const recipient: Recipient | undefined = carrier?.call.request.caller ?? client;
    if (method === "roots/list" && !this.#site.owner()) {
      this.#refuse(
        id,
        ErrorCode.methodNotFound,
        'A shared server has no roots. Give it "roots" in the config, or set isolation: "client".',
      );
    } else if (!recipient) {
      this.#site.journal.trouble(`Refused a request from the server: ${OWNER_UNCERTAIN}`);
      this.#refuse(id, ErrorCode.internal, OWNER_UNCERTAIN);
    } else if (this.#questions.size >= MAX_QUESTIONS || this.#questions.has(id)) {
      this.#refuse(id, ErrorCode.invalidRequest, `That id is in use, or ${MAX_QUESTIONS} requests are unanswered`);
    } else {
      recipient.asked(this.#open(id, method, params, flights, carrier));
    }
  }

  /**
   * A server that asks for roots as it starts works on the wrong folders until it has them. Calls that have waited for
   * the start would always win that race, so the start waits a little.
   */
  async rootsTaken(): Promise<void> {
    if (!this.#askedForRoots) return;
    const { clock } = this.#site;
    await this.#closings.until(() => this.#questions.size === 0, clock, ROOTS_WAIT_MS);
    await this.#closings.until(() => this.#stopped, clock, ROOTS_GRACE_MS);
  }

  /** Questions end with their epoch. */
  stop(): void {
    for (const id of [...this.#questions.keys()]) this.#close(id)?.onWithdrawn?.();
    this.#tasks.clear();
    this.#stopped = true;
    this.#closings.emit();
  }

  /** The calls that a message may belong to, all of one client; or that client alone; or neither, if it is uncertain. */
  #ownerOf(method: string, params: Body, stream: number | undefined): { flights: Flight[]; client?: Client } {
    if (stream !== undefined) {
      const flight = this.#flights.get(stream);
      return flight ? { flights: [flight] } : { flights: [], client: this.#site.owner() };
    }
    const taskId = relatedTask(method, params);
    const client = (taskId === undefined ? undefined : this.#tasks.get(taskId)?.client) ?? this.#site.owner();
    const clientId = client?.id ?? this.#flights.soleClient();
    return { flights: clientId === undefined ? [] : this.#flights.of(clientId), client };
  }

  #progress(params: Body): void {
    const id = ownId(params.fields.get("progressToken"));
    const flight = this.#flights.get(id);
    if (flight) this.#flights.renew(flight);
    const task = flight ? undefined : [...this.#tasks.values()].find(({ callId }) => callId === id);
    const progressToken = flight ? flight.call.params.meta.get("progressToken") : task?.progressToken;
    if (progressToken === undefined) return;
    const notice = {
      server: this.#site.name,
      instance: this.#instance,
      method: "notifications/progress",
      params: params.with({ progressToken }),
    };
    (flight?.call.request.caller ?? task?.client)?.notified(notice);
  }

  #open(id: Json, method: string, params: Body, flights: readonly Flight[], carrier: Flight | undefined): Question {
    const { name: server, clock, settings } = this.#site;
    const answer = (reply: Answer) => {
      if (this.#questions.get(id)?.question === question && this.#close(id)) this.#link.respond(id, reply);
    };
    const question: Question = { server, instance: this.#instance, method, params, answer };
    const timer = clock.after(settings.maxCallTime, () => {
      answer(errorAnswer(ErrorCode.internal, "The client did not answer within maxCallTime"));
      question.onWithdrawn?.();
    });
    for (const flight of flights) flight.pauses++;
    if (carrier) {
      carrier.questions++;
      // A person's answer belongs to this run of the call, so the call ends with its epoch.
      carrier.repeatable &&= method === "roots/list";
    }
    this.#questions.set(id, { question, timer, paused: flights, carrier });
    return question;
  }

  #close(id: Json): Question | undefined {
    const open = this.#questions.get(id);
    if (!open) return undefined;
    this.#questions.delete(id);
    open.timer.cancel();
    this.#closings.emit();
    if (open.carrier) open.carrier.questions--;
    for (const flight of open.paused) {
      if (--flight.pauses === 0 && flight.call.place === flight) this.#flights.renew(flight);
    }
    return open.question;
  }

  #refuse(id: Json, code: number, message: string): void {
    this.#link.respond(id, errorAnswer(code, message));
  }
}
