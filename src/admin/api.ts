import type { RequestListener } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import type { Logger } from "../base/logger.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server.ts";

/** The routes under /api. Whoever mounts them has already checked the caller. */
export function adminApi(fleet: Fleet, logger: Logger): RequestListener {
  const api = new Hono().basePath("/api");

  function route(method: "GET" | "POST", path: string, answer: (context: Context) => Response | Promise<Response>) {
    api.on(method, path, answer);
    api.all(path, (context) => context.json({ error: `This route takes ${method}.` }, 405, { allow: method }));
  }

  function serverRoute(method: "GET" | "POST", suffix: string, read: (server: Server) => object | Promise<object>) {
    route(method, `/servers/:name${suffix}`, async (context) => {
      const server = fleet.get(context.req.param("name") ?? "");
      if (server) return context.json(await read(server));
      return context.json({ error: "No server has that name. GET /api/servers lists them." }, 404);
    });
  }

  route("GET", "/servers", (context) => context.json({ servers: fleet.servers.map((server) => server.status) }));
  serverRoute("GET", "", (server) => server.status);
  serverRoute("GET", "/logs", (server) => ({ logs: server.logs() }));
  serverRoute("POST", "/start", (server) => server.start());
  serverRoute("POST", "/stop", (server) => server.stop());
  serverRoute("POST", "/restart", (server) => server.restart());

  api.notFound((context) => context.json({ error: "No such route. The API begins at /api/servers." }, 404));
  api.onError((error, context) => {
    logger.error("The admin API failed", { error: error.stack });
    return context.json({ error: "upkeep failed; its log has the details." }, 500);
  });
  return getRequestListener(api.fetch, { overrideGlobalObjects: false });
}
