import { setCapped } from "../../base/capped.ts";
import type { Cause, Fault, Restart } from "../../lifecycle/cause.ts";
import { describeRestart } from "../../lifecycle/messages.ts";
import type { Body } from "../../protocol/body.ts";
import { isInputRequired } from "../../protocol/eras.ts";
import { detached, encode, type Json } from "../../protocol/json.ts";
import { createdTask } from "../../protocol/tasks.ts";
import type { Caller, Client } from "../client.ts";
import { toCause } from "./causes.ts";
import type { PoolContext } from "./context.ts";

const MAX_CLIENTS = 20_000;
const MAX_NAME_LENGTH = 200;

const UPKEEP_RESTARTED: Fault = {
  kind: "stopped",
  message: "upkeep itself was restarted",
  hint: "If nobody meant to restart it, see its log.",
};

/** Tells each client that has used one instance's earlier process or session, once, that its state is gone. */
export class RestartNotices {
  readonly #context: PoolContext;
  /** The clients that have used the current process or session. */
  #users = new Map<string, true>();
  readonly #owed = new Map<string, Restart>();
  /** Why the last connection that held state ended, until it is known whether the next one goes on with that state. */
  #cause: Cause | undefined;
  #holdsState = false;

  constructor(context: PoolContext) {
    this.#context = context;
  }

  used(client: Client): void {
    const name = nameOf(client);
    if (name === undefined || this.#users.has(name)) return;
    setCapped(this.#users, detached(name), true, MAX_CLIENTS);
    if (this.#holdsState && client.recordUse?.(this.#context.name))
      this.#owe(detached(name), toCause(this.#context, UPKEEP_RESTARTED, "close", 0));
  }

  ended(cause: Cause): void {
    this.#cause ??= cause;
  }

  connected(holdsState: boolean, keptState: boolean): void {
    const cause = this.#cause;
    this.#holdsState = holdsState;
    this.#cause = undefined;
    if (keptState || !cause) return;
    for (const name of this.#users.keys()) this.#owe(name, cause);
    this.#users = new Map();
  }

  /** Returns a tool's result, with the notice that its caller is owed. */
  addTo(result: Body, { client, showsNotices }: Caller): Body {
    const name = this.#owed.size > 0 ? nameOf(client) : undefined;
    const restart = name === undefined ? undefined : this.#owed.get(name);
    if (name === undefined || !restart || result.fields.size === 0) return result;
    if (!isFinal(result)) return result;
    this.#owed.delete(name);
    const marked = result.withMeta({ "upkeep/restarted": encode(restart) });
    if (!showsNotices || !this.#context.settings.restartNotice) return marked;
    const block = encode({ type: "text", text: describeRestart(restart, this.#context.launch.kind === "url") });
    return marked.with({ content: appended(result.fields.get("content"), block) });
  }

  #owe(name: string, cause: Cause): void {
    setCapped(this.#owed, name, { server: this.#context.name, at: cause.at, cause }, MAX_CLIENTS);
  }
}

/** A client with no session is known by its token and the name that it gives itself, or else not at all. */
function nameOf({ id, key = id, workspace, anonymous, profile }: Client): string | undefined {
  if (workspace) return id;
  return anonymous && key === id ? undefined : `${key} ${profile.info?.slice(0, MAX_NAME_LENGTH)}`;
}

const isFinal = (result: Body): boolean => createdTask(result) === undefined && !isInputRequired(result);

function appended(list: Json | undefined, item: Json): Json {
  const items = list?.startsWith("[") ? list.slice(1, -1).trim() : "";
  return `[${items}${items && ","}${item}]` as Json;
}
