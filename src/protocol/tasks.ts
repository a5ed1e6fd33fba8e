// Finds and rewrites the task ids in a message. The two eras put them in different members.
import type { Body } from "./body.ts";
import { Meta } from "./eras.ts";
import { decodeString, encode, type Json, joinMembers } from "./json.ts";
import { membersOf } from "./scanner.ts";

const idIn = (json: Json | undefined) => (json === undefined ? undefined : decodeString(membersOf(json).get("taskId")));

/** The task that a result hands out in place of the real result. */
export function createdTask(result: Body): string | undefined {
  return result.string("resultType") === "task" ? result.string("taskId") : idIn(result.fields.get("task"));
}

/** The task that a server's notification or request is about. */
export function relatedTask(method: string, params: Body): string | undefined {
  return method.startsWith("notifications/tasks") ? params.string("taskId") : idIn(params.meta.get(Meta.relatedTask));
}

export function renameTasks(body: Body, rename: (taskId: string) => string): Body {
  const renamed = (json: Json | undefined) => {
    const taskId = idIn(json);
    return taskId === undefined ? json : joinMembers(membersOf(json).set("taskId", encode(rename(taskId))));
  };
  const own = body.string("taskId");
  return body
    .with({ task: renamed(body.fields.get("task")), ...(own !== undefined && { taskId: encode(rename(own)) }) })
    .withMeta({ [Meta.relatedTask]: renamed(body.meta.get(Meta.relatedTask)) });
}
