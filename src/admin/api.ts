import { getRequestListener } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import type { Listeners } from "../base/listeners.ts";
import type { History } from "../history/history.ts";
import type { ReadSavedLog } from "../history/stores.ts";
import { BYTES } from "../protocol/json.ts";
import type { Server } from "../supervisor/server/server.ts";
import { audited } from "./audit.ts";
import { answerCall, type Exchange } from "./call-route.ts";
import { LOGINS_ROUTE } from "./dashboard/shapes.ts";
import type { DetailSources } from "./details.ts";
import { historyRoutes } from "./history-routes.ts";
import { serverNamed } from "./names.ts";
import { readOpenApiFile } from "./openapi/file.ts";
import { approveChanges, pendingChanges } from "./pins.ts";
import { hasObeyed } from "./presentation.ts";
import { NO_SUCH_SERVER } from "./respond.ts";
import type { AdminApi, Role } from "./roles.ts";
import { listTools, toolsRevision } from "./tools.ts";

type Env = { Bindings: Exchange & { readonly role: Role } };
type Method = "GET" | "POST";
type Answer = Response | Promise<Response>;

export interface ApiSources extends DetailSources {
  /** The fleet is reached through its history. */
  readonly history: History;
  /** Set where this process keeps log files. */
  readonly readSavedLog?: ReadSavedLog;
  /** Emitted to end the event streams. */
  readonly shutdown: Listeners;
}

/** The logins in progress. A process has several listeners, and a server has one login among them all. */
const logins = new WeakMap<Server, AbortController>();

/** The routes under /api, and /metrics. */
export function adminApi(sources: ApiSources): AdminApi {
  const routes = adminRoutes(sources);
  const listenerFor = (role: Role) =>
    getRequestListener((request, env) => routes.fetch(request, { ...env, role }), { overrideGlobalObjects: false });
  return { admin: listenerFor("admin"), monitor: listenerFor("monitor") };
}

export function adminRoutes(sources: ApiSources): Hono<Env> {
  const { history, replica, shutdown } = sources;
  const { fleet } = history;
  const { logger } = fleet.runtime;
  const fromHistory = historyRoutes(history, shutdown, sources);
  const api = new Hono<Env>();

  function route(method: Method, path: string, answer: (context: Context<Env>) => Answer) {
    api.on(method, path, answer);
    api.all(path, (context) => context.json({ error: `This route takes ${method}.` }, 405, { allow: method }));
  }

  function serverRoute(method: Method, suffix: string, answer: (server: Server, context: Context<Env>) => Answer) {
    route(method, `/api/servers/:name${suffix}`, (context) => {
      const server = serverNamed(fleet, context.req.param("name") ?? "");
      return server ? answer(server, context) : context.json(NO_SUCH_SERVER, 404);
    });
  }

  function act<T>(
    action: string,
    { name }: Server,
    { env }: Context<Env>,
    work: () => Promise<T>,
    isOk: (result: T) => boolean,
  ) {
    return audited(fleet.runtime, { request: env.incoming, action, server: name }, work, isOk);
  }

  route("GET", "/metrics", fromHistory.metrics);
  route("GET", "/api/openapi.json", async (context) =>
    context.body(await readOpenApiFile(), 200, { "content-type": "application/json" }),
  );
  route("GET", "/api/overview", fromHistory.overview);
  route("GET", "/api/events", fromHistory.events);
  route("GET", "/api/servers", async (context) => {
    await fleet.measure();
    const servers = fleet.servers.map((server) => server.status);
    const audit = fleet.runtime.audit?.status;
    return context.json({ servers, configProblem: history.configProblem, audit, ...replica?.replication });
  });
  serverRoute("GET", "", async (server, context) => {
    await fleet.measure([server]);
    return context.json(server.status);
  });
  route("GET", "/api/servers/:name/history", fromHistory.history);
  serverRoute("GET", "/logs", (server, context) => context.json({ logs: server.logs() }));
  serverRoute("GET", "/logs/saved", fromHistory.savedLog);
  serverRoute("GET", "/tools", async (server, context) => {
    const { status, json } = await listTools(server, fleet.runtime.clock);
    return context.body(Buffer.from(json, BYTES), status, { "content-type": "application/json" });
  });
  serverRoute("GET", "/tools/revision", (server, context) => context.json({ revision: toolsRevision(server) }));
  serverRoute("POST", "/call", (server, { env }) => answerCall(fleet, server, env).then(() => RESPONSE_ALREADY_SENT));
  serverRoute("GET", "/pending", async (server, context) => {
    const { status, json } = await pendingChanges(server);
    return context.body(json, status, { "content-type": "application/json" });
  });
  serverRoute("POST", "/approve", async (server, context) => {
    const approve = () => approveChanges(fleet, server, context.env.incoming);
    const { status, body } = await act("approve", server, context, approve, (reply) => reply.status === 200);
    return context.json(body, status);
  });
  for (const action of ["start", "stop", "restart"] as const) {
    serverRoute("POST", `/${action}`, async (server, context) => {
      const obey = () =>
        replica && action === "restart" ? replica.turns.unlessHeld(server.name, server.restart()) : server[action]();
      const end = await act(
        action,
        server,
        context,
        obey,
        (each) => typeof each !== "string" && hasObeyed(action, each),
      );
      return typeof end === "string" ? context.json({ error: end }, 409) : context.json(end);
    });
  }
  route("POST", `${LOGINS_ROUTE}:name`, async (context) => {
    const { answerLogin } = await import("./dashboard/login.ts");
    const name = context.req.param("name") ?? "";
    await answerLogin(fleet, serverNamed(fleet, name)?.name ?? name, context.env.outgoing, logins);
    return RESPONSE_ALREADY_SENT;
  });

  api.notFound((context) => context.json({ error: "No such route. The API begins at /api/servers." }, 404));
  api.onError((error, context) => {
    logger.error("The admin API failed", { error: error.stack });
    return context.json({ error: "upkeep failed; its log has the details." }, 500);
  });
  return api;
}
