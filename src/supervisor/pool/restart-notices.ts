import { setCapped } from "../../base/capped.ts";
import type { Cause, Restart } from "../../lifecycle/cause.ts";
import { describeRestart } from "../../lifecycle/messages.ts";
import type { Body } from "../../protocol/body.ts";
import { isInputRequired } from "../../protocol/eras.ts";
import { detached, encode, type Json } from "../../protocol/json.ts";
import { createdTask } from "../../protocol/tasks.ts";
import type { Caller, Client } from "../client.ts";
import type { PoolContext } from "./context.ts";

const MAX_CLIENTS = 20_000;
const MAX_NAME_LENGTH = 200;

/** Tells each client that has used one instance's earlier process or session, once, that its state is gone. */
export class RestartNotices {
  readonly #context: PoolContext;
  /** The clients that have used the current process or session. */
  #users = new Map<string, true>();
  readonly #owed = new Map<string, Restart>();
  /** Why the last connection that held state ended, until it is known whether the next one goes on with that state. */
  #cause: Cause | undefined;

  constructor(context: PoolContext) {
    this.#context = context;
  }

  used(client: Client): void {
    const name = nameOf(client);
    if (name !== undefined && !this.#users.has(name)) setCapped(this.#users, detached(name), true, MAX_CLIENTS);
  }

  ended(cause: Cause): void {
    this.#cause ??= cause;
  }

  connected(keptState: boolean): void {
    const cause = this.#cause;
    this.#cause = undefined;
    if (keptState || !cause) return;
    const restart = { server: this.#context.name, at: cause.at, cause };
    for (const name of this.#users.keys()) setCapped(this.#owed, name, restart, MAX_CLIENTS);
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
    const block = encode({ type: "text", text: describeRestart(restart) });
    return marked.with({ content: appended(result.fields.get("content"), block) });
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
