import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Context } from "hono";
import type { Listeners } from "../base/listeners.ts";
import type { History } from "../history/history.ts";
import { withoutCalls } from "../history/incidents.ts";
import type { ReadSavedLog } from "../history/stores.ts";
import type { Server } from "../supervisor/server/server.ts";
import type { Exchange } from "./call-route.ts";
import { type DetailSources, DetailsReader } from "./details.ts";
import { EventStream } from "./event-stream.ts";
import { serverNamed, standsFor } from "./names.ts";
import { NO_SUCH_SERVER } from "./respond.ts";
import type { Role } from "./roles.ts";
import { snapshotOf } from "./snapshot.ts";

type Request = Context<{ Bindings: Exchange & { readonly role: Role } }>;

/** The limit for each role. Monitor tokens are counted apart, so that they can't lock the admin out. */
const MAX_STREAMS = 64;

/** The handlers for the overview, history, saved logs, metrics and events. `shutdown` ends the event streams. */
export function historyRoutes(
  history: History,
  shutdown: Listeners,
  sources: DetailSources & { readSavedLog?: ReadSavedLog },
) {
  const streams = { admin: 0, monitor: 0 };
  return {
    async overview(context: Request): Promise<Response> {
      await history.fleet.measure();
      return context.json(snapshotOf(history));
    },

    /** It answers for a removed server too. */
    async history(context: Request): Promise<Response> {
      const asked = context.req.param("name") ?? "";
      const removed = history.removed.all.map(({ status }) => status.name);
      const name = serverNamed(history.fleet, asked)?.name ?? removed.find((each) => standsFor(asked, each));
      if (name === undefined) return context.json(NO_SUCH_SERVER, 404);
      const { incidents, calls } = await history.read(name, {
        allCalls: context.req.query("calls") === "all",
        scope: context.req.query("scope") === "own" ? "own" : "all",
      });
      const isMonitor = context.env.role === "monitor";
      return context.json(isMonitor ? { incidents: incidents.map(withoutCalls), calls: [] } : { incidents, calls });
    },

    async savedLog({ name }: Server, context: Request): Promise<Response> {
      const before = context.req.query("before");
      if (before !== undefined && !/^\d+-\d+$/.test(before))
        return context.json({ error: "?before takes the `earlier` of the previous answer." }, 400);
      return context.json((await sources.readSavedLog?.(name, before)) ?? { logs: [] });
    },

    async metrics(context: Request) {
      const { scrape } = await import("./metrics.ts");
      const { text, contentType } = await scrape({ history, replica: sources.replica });
      return context.body(text, 200, { "content-type": contentType });
    },

    events(context: Request): Response {
      const { incoming, outgoing, role: reader } = context.env;
      const logs = context.req.query("logs");
      if (logs !== undefined && reader === "monitor")
        return context.json({ error: "Log lines need the admin token. Leave out ?logs." }, 403);
      const logged = logs === undefined ? undefined : serverNamed(history.fleet, logs);
      if (logs !== undefined && !logged)
        return context.json({ error: "?logs names no server. GET /api/servers lists them." }, 404);
      if (streams[reader] >= MAX_STREAMS)
        return context.json({ error: `${MAX_STREAMS} event streams are open already. Close one.` }, 503);
      // A reader may have left while the API was loading, and then no "close" would ever end its stream.
      if (incoming.method === "HEAD" || outgoing.destroyed)
        return context.body(null, 200, { "content-type": "text/event-stream" });
      streams[reader]++;
      outgoing.on("close", () => streams[reader]--);
      const details =
        context.req.query("details") === undefined ? undefined : new DetailsReader(history.fleet, sources, reader);
      new EventStream(history, outgoing, { logs: logged?.name, details, shutdown }).open();
      return RESPONSE_ALREADY_SENT;
    },
  };
}
