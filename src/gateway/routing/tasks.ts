import { setCapped } from "../../base/capped.ts";
import { Body } from "../../protocol/body.ts";
import { Meta } from "../../protocol/eras.ts";
import { detached, encode, joinItems } from "../../protocol/json.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";
import { createdTask, relatedTask, renameTasks } from "../../protocol/tasks.ts";
import type { Caller } from "../../supervisor/client.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import type { Server } from "../../supervisor/server/server.ts";
import type { Exchange } from "../exchange.ts";
import { MAY_HAVE_STRAYED } from "../peers.ts";
import type { RequestContext } from "../types.ts";
import type { Route } from "../views/view.ts";
import { taskNamer } from "./task-ids.ts";

const MAX_TASKS = 10_000;
/** `tasks/list` shows a client's newest tasks. */
const MAX_LISTED = 100;

export interface Task {
  readonly clientKey: string;
  readonly server: Server;
  readonly pool: Pool;
  readonly instance: number | undefined;
  /** The server's own id for it. */
  readonly id: string;
}

const keyOf = ({ client, view }: RequestContext, shownId: string) => JSON.stringify([client.key, view.name, shownId]);

/** Which client owns which task, and where it lives. A shared server takes all clients for one, so it can't know. */
export class Tasks {
  readonly #tasks = new Map<string, Task>();
  readonly #advice: string;

  constructor(hasPeers: boolean) {
    this.#advice = hasPeers ? `. ${MAY_HAVE_STRAYED}` : "";
  }

  find(terms: RequestContext, shownId: string): Task | undefined {
    const task = this.#tasks.get(keyOf(terms, shownId));
    // A reload may have taken its instance away.
    return task && (task.instance ?? 0) < task.pool.instances.length ? task : undefined;
  }

  /** Notes the task that a result hands out, and gives the tasks in it the ids that the client knows. */
  resulted({ terms, request }: Exchange, { server }: Route, result: Body, instance: number | undefined): Body {
    const id = createdTask(result);
    if (id === undefined && !request.method.startsWith("tasks/")) return result;
    const shown = taskNamer(terms.view, server.name, instance);
    if (id !== undefined) {
      const pool = server.seenBy(terms.client);
      // A server that counts its tasks starts over when it restarts, and the old owner must not see the new task.
      if (!server.isolated) this.#drop((old) => old.id === id && old.pool === pool && old.instance === instance);
      const task = { clientKey: terms.client.key, server, pool, instance, id: detached(id) };
      setCapped(this.#tasks, keyOf(terms, shown(id)), task, MAX_TASKS);
    }
    return renameTasks(result, shown);
  }

  /** The client has left for good. */
  forget(clientKey: string): void {
    this.#drop((task) => task.clientKey === clientKey);
  }

  route({ terms, request }: Exchange): Route | ResponseBody {
    const shownId = request.params.string("taskId") ?? "";
    const task = this.find(terms, shownId);
    // Another pool, as after a change of roots, may have given the same id to another client's task.
    if (task && task.pool === task.server.seenBy(terms.client))
      return { server: task.server, instance: task.instance, params: request.params.with({ taskId: encode(task.id) }) };
    return errorAnswer(ErrorCode.invalidParams, `Task not found: ${shownId.slice(0, 200)}${this.#advice}`);
  }

  /** A server files a request under the task that its `_meta` names, so that may only be one of the client's own. */
  related({ terms, request }: Exchange, route: Route): Route {
    if (!route.params.meta.has(Meta.relatedTask)) return route;
    const task = this.find(terms, relatedTask(request.method, route.params) ?? "");
    const instance = route.instance ?? task?.instance;
    if (task?.pool !== route.server.seenBy(terms.client) || task.instance !== instance)
      return { ...route, params: route.params.withMeta({ [Meta.relatedTask]: undefined }) };
    return { ...route, instance, params: route.params.withMeta({ [Meta.relatedTask]: encode({ taskId: task.id }) }) };
  }

  /** Asks after each of the client's own tasks, since the server's list would show everyone's. */
  async list(terms: RequestContext): Promise<ResponseBody> {
    const { client, view } = terms;
    const own = [...this.#tasks.values()].filter(({ clientKey }) => clientKey === client.key).slice(-MAX_LISTED);
    const states = await Promise.all(
      own.map(async (task) => {
        const state = await stateOf(task, terms);
        return state ? [renameTasks(state, taskNamer(view, task.server.name, task.instance)).json] : [];
      }),
    );
    return { result: Body.EMPTY.with({ tasks: joinItems(states.flat()) }) };
  }

  #drop(matches: (task: Task) => boolean): void {
    for (const [key, task] of this.#tasks) if (matches(task)) this.#tasks.delete(key);
  }
}

function stateOf({ pool, instance, id }: Task, { client }: RequestContext): Promise<Body | undefined> {
  return new Promise((resolve) => {
    const caller: Caller = {
      client,
      takesInputRequired: false,
      logLevel: undefined,
      notified: (notice) => client.notified(notice),
      asked: (question) => client.asked(question),
      answered: ({ result }) => resolve(result),
      failed: () => resolve(undefined),
    };
    pool.submit({ method: "tasks/get", params: Body.of({ taskId: id }), caller, instance });
  });
}
