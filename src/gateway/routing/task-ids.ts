// A task's id means something only to the instance that made it. Clients get one that is unique on their endpoint.
import type { Body } from "../../protocol/body.ts";
import { relatedTask, renameTasks } from "../../protocol/tasks.ts";
import type { ServerNotification } from "../../supervisor/client.ts";
import type { View } from "../views/view.ts";

/** The first instance's ids get no suffix, so a server with one instance keeps its own ids. */
export function taskNamer(view: View, server: string, instance = 0): (id: string) => string {
  return (id) => view.taskId(server, instance === 0 ? id : `${id}~${instance}`);
}

/** The params of a server's notification or request, with the task ids that the client knows. */
export function paramsForClient(view: View, { server, instance, method, params }: ServerNotification): Body {
  if (relatedTask(method, params) === undefined) return params;
  return renameTasks(params, taskNamer(view, server, instance));
}
