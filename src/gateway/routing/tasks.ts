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
import { OTHER_REPLICA_HINT } from "../peers.ts";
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

/** A person may have lost the server since they began the task. */
const isInView = ({ server }: Task, { view }: RequestContext) => view.servers.some(({ name }) => name === server.name);

/**
 * Records which client owns each task, and which instance runs it. A shared server sees all clients as one, so it can't
 * keep their tasks apart.
 */
export class Tasks {
  readonly #tasks = new Map<string, Task>();
  readonly #hint: string;

  constructor(hasPeers: boolean) {
    this.#hint = hasPeers ? `. ${OTHER_REPLICA_HINT}` : "";
  }

  find(context: RequestContext, shownId: string): Task | undefined {
    const task = this.#tasks.get(keyOf(context, shownId));
    // A reload may have removed the task's instance.
    return task && isInView(task, context) && (task.instance ?? 0) < task.pool.instances.length ? task : undefined;
  }

  /** Records the task that a result creates, and rewrites the result's task ids to those that the client knows. */
  resulted({ context, request }: Exchange, { server }: Route, result: Body, instance: number | undefined): Body {
    const id = createdTask(result);
    if (id === undefined && !request.method.startsWith("tasks/")) return result;
    const shown = taskNamer(context.view, server.name, instance);
    if (id !== undefined) {
      const pool = server.poolSeenBy(context.client);
      // A server that counts its tasks starts over when it restarts, and the old owner must not see the new task.
      if (!server.isolated) this.#drop((old) => old.id === id && old.pool === pool && old.instance === instance);
      const task = { clientKey: context.client.key, server, pool, instance, id: detached(id) };
      setCapped(this.#tasks, keyOf(context, shown(id)), task, MAX_TASKS);
    }
    return renameTasks(result, shown);
  }

  /** Drops the tasks of a client that has left. */
  forget(clientKey: string): void {
    this.#drop((task) => task.clientKey === clientKey);
  }

  route({ context, request }: Exchange): Route | ResponseBody {
    const shownId = request.params.string("taskId") ?? "";
    const task = this.find(context, shownId);
    // Another pool, as after a change of roots, may have given the same id to another client's task.
    if (task && task.pool === task.server.poolSeenBy(context.client))
      return { server: task.server, instance: task.instance, params: request.params.with({ taskId: encode(task.id) }) };
    return errorAnswer(ErrorCode.invalidParams, `Task not found: ${shownId.slice(0, 200)}${this.#hint}`);
  }

  /**
   * A server attaches a request to the task that its `_meta` names, so a task that is not the client's own is removed.
   */
  related({ context, request }: Exchange, route: Route): Route {
    if (!route.params.meta.has(Meta.relatedTask)) return route;
    const task = this.find(context, relatedTask(request.method, route.params) ?? "");
    const instance = route.instance ?? task?.instance;
    if (task?.pool !== route.server.poolSeenBy(context.client) || task.instance !== instance)
      return { ...route, params: route.params.withMeta({ [Meta.relatedTask]: undefined }) };
    return { ...route, instance, params: route.params.withMeta({ [Meta.relatedTask]: encode({ taskId: task.id }) }) };
  }

  /** Sends `tasks/get` for each of the client's tasks, since the server's own list would show every client's. */
  async list(context: RequestContext): Promise<ResponseBody> {
    const { client, view } = context;
    const own = [...this.#tasks.values()]
      .filter((task) => task.clientKey === client.key && isInView(task, context))
      .slice(-MAX_LISTED);
    const states = await Promise.all(
      own.map(async (task) => {
        const state = await stateOf(task, context);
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
      notified: (notification) => client.notified(notification),
      asked: (serverRequest) => client.asked(serverRequest),
      answered: ({ result }) => resolve(result),
      failed: () => resolve(undefined),
    };
    pool.submit({ method: "tasks/get", params: Body.of({ taskId: id }), caller, instance });
  });
}
