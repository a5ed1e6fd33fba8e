import { coalesced } from "../../base/coalesce.ts";
import type { LocalSession, SharedSession } from "../../gateway/peers.ts";
import type { Inbound } from "../../gateway/types.ts";
import {
  finishHandshake,
  listChanges,
  recording,
  replayRequest,
  type SessionSetting,
  settingOf,
  succeeded,
} from "../../gateway/wire/replay.ts";
import type { Body } from "../../protocol/body.ts";
import { detached, type JsonObject, textOf } from "../../protocol/json.ts";
import { type Message, writeNotification } from "../../protocol/message.ts";

/** The characters of one session's URIs that are saved. Further subscriptions last until a restart. */
const MAX_URIS_SIZE = 65_536;

export interface SavedSessionContext {
  /** Writes the session's record, or removes it. Never rejects. */
  store(record: JsonObject | undefined): Promise<void>;
  /** Waits for a write, but not for long. */
  briefly(writing: Promise<void>): Promise<void>;
  /** The client has sent the session's id back. */
  used(): void;
  released(hasEnded: boolean): void;
  /** Drops the session from memory. */
  unload(): void;
}

/** Keeps a record of what a client has told its session, and rebuilds the session from one. */
export class SavedSession implements SharedSession {
  readonly #local: LocalSession;
  readonly #context: SavedSessionContext;
  readonly #write = coalesced(() => this.#context.store(this.#record));
  /** The params of `initialize`. */
  #params = "";
  #level: string | undefined;
  readonly #uris = new Set<string>();
  /** Saved subscriptions that were refused after a restart, as by a server that was down. */
  readonly #refused = new Set<string>();
  /** The servers that the client has used, and those of them that it has not used since the restart. */
  readonly #servers = new Set<string>();
  readonly #restartedServers = new Set<string>();
  #hasHadStream = false;
  /** The `list_changed` notifications that a client whose GET stream has not come back is still owed. */
  #untold: string[] = [];
  #state: "unused" | "unsaved" | "used" | "ended" = "unused";
  #savedUsedAt = -Infinity;

  constructor(local: LocalSession, context: SavedSessionContext) {
    this.#local = local;
    this.#context = context;
    local.session.recordUse = (server) => this.#recordUse(server);
  }

  get takesBatches(): boolean {
    return this.#local.session.takesBatches;
  }

  announce(params: Body): Promise<void> {
    this.#params = detached(textOf(params.json));
    return this.#save();
  }

  adopt({ params, level, uris, servers, hasHadStream }: JsonObject): void {
    const { session } = this.#local;
    this.#params = String(params);
    this.#level = typeof level === "string" ? level : undefined;
    this.#hasHadStream = hasHadStream === true;
    for (const uri of Array.isArray(uris) ? uris : []) this.#uris.add(String(uri));
    for (const server of Array.isArray(servers) ? servers : []) {
      this.#servers.add(String(server));
      this.#restartedServers.add(String(server));
    }
    session.avoidEarlierIds();
    this.#markUsed();
    replayRequest(session, "initialize", this.#params, (answer) => {
      // Only an overloaded gateway refuses, and the client's next request restores the session again.
      if (!succeeded(answer)) return this.#context.unload();
      const changes = listChanges(answer);
      for (const method of changes) session.changed(method);
      if (this.#hasHadStream && !this.#local.stream) this.#untold = changes;
    });
    finishHandshake(session);
    if (this.#level) replayRequest(session, "logging/setLevel", JSON.stringify({ level }));
    this.#subscribe(this.#uris);
    void this.#save();
  }

  receive(message: Message, inbound: Inbound): void {
    const { session } = this.#local;
    if (this.#state !== "used") this.#markUsed();
    const setting = message.kind === "request" ? settingOf(message) : undefined;
    // Clients give up on their GET stream after a few tries, so a response may be the only way left to reach one.
    if (this.#untold.length > 0 && message.kind === "request")
      this.#untold = this.#untold.filter((method) => !inbound.sink.send(writeNotification(method)));
    if (setting) session.receive(message, { ...inbound, sink: recording(inbound.sink, () => this.#apply(setting)) });
    else session.receive(message, inbound);
  }

  streamOpened(): void {
    this.#markUsed();
    this.#untold = [];
    this.#subscribe(this.#refused);
    if (this.#hasHadStream) return;
    this.#hasHadStream = true;
    void this.#save();
  }

  /** Removes the record of a session whose id has never come back. It is saved again if the id does. */
  unsave(): void {
    this.#state = "unsaved";
    void this.#write();
  }

  /** Keeps the record of a session that is in use from expiring, and tries again what was refused. */
  async maintain(): Promise<void> {
    if (this.#state !== "used") return;
    this.#subscribe(this.#refused);
    if (this.#local.usedAt > this.#savedUsedAt) await this.#save();
  }

  end(): Promise<void> {
    this.#state = "ended";
    return this.#save();
  }

  release(hasEnded: boolean): void {
    this.#context.released(hasEnded);
    if (hasEnded) void this.end();
  }

  get #record(): JsonObject | undefined {
    if (this.#state === "ended" || this.#state === "unsaved") return undefined;
    let room = MAX_URIS_SIZE;
    const uris = [...this.#uris].filter((uri) => {
      room -= uri.length;
      return room >= 0;
    });
    const servers = [...this.#servers];
    return { params: this.#params, level: this.#level, uris, servers, hasHadStream: this.#hasHadStream };
  }

  #save(): Promise<void> {
    this.#savedUsedAt = this.#local.usedAt;
    return this.#context.briefly(this.#write());
  }

  #markUsed(): void {
    const wasUnsaved = this.#state === "unsaved";
    this.#state = "used";
    this.#context.used();
    if (wasUnsaved) void this.#save();
  }

  #recordUse(server: string): boolean {
    if (this.#servers.has(server)) return this.#restartedServers.delete(server);
    this.#servers.add(server);
    void this.#save();
    return false;
  }

  #apply({ kind, value }: SessionSetting): Promise<void> {
    if (kind === "level") this.#level = detached(value);
    else if (kind === "subscribe") this.#uris.add(detached(value));
    else this.#uris.delete(value);
    return this.#save();
  }

  #subscribe(uris: ReadonlySet<string>): void {
    for (const uri of [...uris]) {
      this.#refused.delete(uri);
      if (!this.#uris.has(uri)) continue;
      replayRequest(this.#local.session, "resources/subscribe", JSON.stringify({ uri }), (answer) => {
        if (!succeeded(answer)) this.#refused.add(uri);
      });
    }
  }
}
