import { isIP } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { createClient } from "@redis/client";
import { type Clock, within } from "../../base/clock.ts";
import { Listeners } from "../../base/listeners.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { errorCode } from "../home.ts";
import { StoreError } from "../store.ts";
import { NAMESPACE, type Send } from "./commands.ts";
import { readLosses } from "./losses.ts";
import { messageReader, publishCommand } from "./messages.ts";

/** A connection that leaves a command unanswered for this long is closed and replaced. */
export const REPLY_TIMEOUT_MS = 3_000;
const RECONNECT_MS = 250;
const CHECK_MS = 2_000;
/** Putting records back may evict others, so it is not done at every check. */
const AFTER_EVICTION_MS = 10_000;
const MAX_UNANSWERED = 10_000;

function newClient(url: URL) {
  const tls = url.protocol === "rediss:";
  const servername = isIP(url.hostname.replace(/^\[|\]$/g, "")) ? undefined : url.hostname;
  const socket = { reconnectStrategy: false, connectTimeout: REPLY_TIMEOUT_MS } as const;
  return createClient({
    url: url.href,
    RESP: 3,
    socket: tls ? { ...socket, tls, servername } : socket,
    disableOfflineQueue: true,
    commandsQueueMaxLength: MAX_UNANSWERED,
    maintNotifications: "disabled",
  });
}

/** Redis quotes the arguments of a command that it doesn't know, and those of HELLO hold the password. */
function problemOf(error: unknown): string {
  const message = (error instanceof Error && error.message) || (errorCode(error) ?? String(error));
  if (/unknown command\W+hello/i.test(message)) return "it has no HELLO command, and upkeep needs Redis 6 or later";
  return oneLine(message.replace(/,? with args beginning with.*/s, ""), 200);
}

type Client = ReturnType<typeof newClient>;

/**
 * One connection to Redis, reopened after any fault. Commands and messages share it, so a reply arrives after every
 * message that was published before it. Nothing is queued while it is down, and while idle it keeps no process alive.
 */
export class RedisConnection {
  /** The server's URL without its credentials, for use in messages. */
  readonly address: string;
  /** All of a server's databases share their channels, so this name includes the database number. */
  readonly channel: string;
  /** A message is a word for its topic, a space, and any text. */
  readonly messages = new Listeners<[topic: string, text: string]>();
  /** Emitted when the connection comes up or goes down. */
  readonly changes = new Listeners();
  /** Resolves when the first attempt to connect has succeeded or failed. */
  readonly attempted: Promise<void>;
  /** Why the connection is down. Undefined while it is up. */
  problem: string | undefined = "not connected yet";
  /** When the connection last came up or went down, by `clock.now()`. */
  since: number;
  /** The `maxmemory-policy`, if Redis may evict keys. `changes` is emitted when it changes. */
  evictionPolicy: string | undefined;
  readonly #url: URL;
  readonly #clock: Clock;
  readonly #catchUp: (send: Send) => Promise<void>;
  #client: Client | undefined;
  #retry: NodeJS.Timeout | undefined;

  /** `catchUp` runs on each new connection, once it is subscribed and before it counts as up. It also runs after an eviction. */
  constructor(url: string, clock: Clock, catchUp: (send: Send) => Promise<void>) {
    this.#url = new URL(url);
    this.#clock = clock;
    this.#catchUp = catchUp;
    this.address = `${this.#url.protocol}//${this.#url.host}${this.#url.pathname}`;
    this.channel = `${NAMESPACE}${Number(this.#url.pathname.slice(1))}`;
    this.since = clock.now();
    this.attempted = this.#connect();
  }

  get isUp(): boolean {
    return this.problem === undefined;
  }

  get error(): StoreError {
    return new StoreError(`Redis at ${this.address} is unavailable: ${this.problem}`);
  }

  /** Rejects with `StoreError`, and does so immediately while the connection is down. */
  readonly send: Send = (...command) => {
    const client = this.#client;
    return client && this.isUp ? this.#await(client, client.sendCommand(command)) : Promise.reject(this.error);
  };

  /** Sends a message to every process that is connected now, including this one. A failure is ignored. */
  publish(topic: string, text: string): void {
    this.send(...publishCommand(this.channel, topic, text)).catch(() => {});
  }

  /** Drops the connection, so that a new one is opened and catches up. */
  restart(why: string): void {
    if (this.#client) this.#fail(this.#client, why);
  }

  close(): void {
    clearTimeout(this.#retry);
    this.problem = "the connection is closed";
    this.#discard();
  }

  async #connect(): Promise<void> {
    const client = newClient(this.#url);
    this.#client = client;
    client.on("error", (error) => this.#fail(client, error)).unref();
    try {
      await this.#await(client, client.connect());
      const onPiece = messageReader((topic, text) => this.messages.emit(topic, text));
      await this.#await(client, client.subscribe(this.channel, onPiece));
      const send: Send = (...command) => this.#await(client, client.sendCommand(command));
      const { evictions, evictionPolicy } = await readLosses(send);
      await this.#catchUp(send);
      if (this.#client !== client) return;
      this.evictionPolicy = evictionPolicy;
      this.#setProblem(undefined);
      void this.#repairLosses(client, send, evictions).catch((error) => this.#fail(client, error));
    } catch (error) {
      this.#fail(client, error);
    }
  }

  /** Runs for as long as the connection lasts. Its timer keeps no process alive. */
  async #repairLosses(client: Client, send: Send, evictions: string): Promise<void> {
    for (let known = evictions, pauseMs = CHECK_MS; ; ) {
      await delay(pauseMs, undefined, { ref: false });
      if (this.#client !== client) return;
      const losses = await readLosses(send);
      if (losses.isFlushed) throw new Error("it has lost its data");
      if (losses.evictionPolicy !== this.evictionPolicy) {
        this.evictionPolicy = losses.evictionPolicy;
        this.changes.emit();
      }
      const hasEvicted = losses.evictions !== known;
      if (hasEvicted) await this.#catchUp(send);
      known = losses.evictions;
      pauseMs = hasEvicted ? AFTER_EVICTION_MS : CHECK_MS;
    }
  }

  /**
   * An error reply, such as READONLY after a failover, ends the connection too. The next one catches up on what failed.
   */
  async #await(client: Client, work: Promise<unknown>): Promise<unknown> {
    try {
      const answered = work.then((reply) => ({ reply }));
      const answer = await within(this.#clock, REPLY_TIMEOUT_MS, answered);
      if (answer) return answer.reply;
      throw new Error(`no answer within ${formatDuration(REPLY_TIMEOUT_MS)}`);
    } catch (error) {
      this.#fail(client, error);
      throw this.error;
    }
  }

  #fail(client: Client, error: unknown): void {
    if (this.#client !== client) return;
    this.#discard();
    // This is an unref'd Node timer, because the clock's timer would keep a finished command from exiting.
    this.#retry = setTimeout(() => void this.#connect(), RECONNECT_MS).unref();
    this.#setProblem(problemOf(error));
  }

  #discard(): void {
    const client = this.#client;
    this.#client = undefined;
    if (client?.isOpen) client.destroy();
  }

  #setProblem(problem: string | undefined): void {
    const wasUp = this.isUp;
    this.problem = problem;
    if (wasUp === this.isUp) return;
    this.since = this.#clock.now();
    this.changes.emit();
  }
}
