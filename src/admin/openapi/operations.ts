import { z } from "zod";
import { anyObject, describing, text, time } from "../../history/shape-parts.ts";
import { configProblem, savedLog, serverHistory, snapshot } from "../../history/shapes.ts";
import { logLine, serverStatus } from "../../history/status-shapes.ts";
import type { SignInLink, Ticket } from "../dashboard/shapes.ts";
import { audit, replica, review, store } from "./schemas.ts";

export interface Operation {
  readonly method: "get" | "post";
  readonly path: string;
  readonly id: string;
  readonly summary: string;
  /** The security schemes that it accepts, if they are not the usual ones. */
  readonly callers?: readonly string[];
  /** The JSON body of a 200 response. */
  readonly response?: z.ZodType;
  /** The other media types of a 200 response, each with a description. */
  readonly streams?: Readonly<Record<string, string>>;
  /** The JSON body of the request. */
  readonly request?: z.ZodType;
  /** Optional parameters, each with its meaning. */
  readonly query?: Readonly<Record<string, string>>;
  readonly errors?: Readonly<Record<number, string>>;
}

const SERVER = "/api/servers/{name}";
const UNPINNED = "No server has that name, or it is not pinned.";

export const OPERATIONS: readonly Operation[] = [
  {
    method: "get",
    path: "/api/servers",
    id: "listServers",
    summary: "Every server's status, by name",
    response: z.object({
      servers: z.array(serverStatus),
      configProblem: configProblem.optional(),
      audit: audit.optional(),
      replica: text.optional(),
      replicas: z.array(replica).optional(),
      store: store.optional(),
    }),
  },
  { method: "get", path: SERVER, id: "getServer", summary: "One server's status", response: serverStatus },
  ...["start", "stop", "restart"].map(
    (action): Operation => ({
      method: "post",
      path: `${SERVER}/${action}`,
      id: `${action}Server`,
      summary: `Requests a ${action}, and gives the status once the outcome is known, even if that is a failure`,
      response: serverStatus,
      ...(action === "restart" && {
        errors: { 409: "The restart waits until the server is back on another replica." },
      }),
    }),
  ),
  {
    method: "get",
    path: `${SERVER}/logs`,
    id: "getLogs",
    summary: "Recent log lines, with secrets masked",
    response: z.object({ logs: z.array(logLine) }),
  },
  {
    method: "get",
    path: `${SERVER}/logs/saved`,
    id: "getSavedLogs",
    summary: "The last 1,000 lines of the log files, which hold earlier runs too",
    response: savedLog,
    query: { before: "The `earlier` of an answer, to get the 1,000 lines before it." },
    errors: { 400: "`before` is malformed." },
  },
  {
    method: "get",
    path: `${SERVER}/history`,
    id: "getHistory",
    summary: "Incidents and recent calls, of a removed server too. A monitor token gets no calls",
    query: {
      calls: "`all` asks for every call that is kept, and not only the last 100.",
      scope: "`own` keeps to this process and its earlier runs, without other servers of the same name.",
    },
    response: serverHistory,
  },
  {
    method: "get",
    path: `${SERVER}/tools`,
    id: "listTools",
    summary: "The tools as the server wrote them, after filters, and in `held` the names that a pin holds back",
    response: z.object({ tools: z.array(anyObject), held: z.array(text).optional() }),
    errors: { 502: "The server could not be listed." },
  },
  {
    method: "get",
    path: `${SERVER}/tools/revision`,
    id: "getToolsRevision",
    summary: "A text that changes whenever a listed or held tool does. The server is not asked",
    response: z.object({ revision: text }),
  },
  {
    method: "post",
    path: `${SERVER}/call`,
    id: "callTool",
    summary: "Calls a tool. Closing the connection cancels the call",
    request: z.object({ name: text, arguments: anyObject.optional() }),
    response: z.object({ result: anyObject }),
    streams: { "application/x-ndjson": "Lines with `progress`, empty lines, and the outcome last." },
    errors: {
      400: "The body is malformed.",
      404: "No server has that name, or the tool is hidden.",
      413: "The body is over maxMessageSize.",
      502: "The server answered with a JSON-RPC error.",
      503: "Calls already hold maxBufferedSize.",
    },
  },
  {
    method: "get",
    path: `${SERVER}/pending`,
    id: "getPendingChanges",
    summary: "The changes to a pinned server's tools that wait for approval",
    response: review,
    errors: { 404: UNPINNED },
  },
  {
    method: "post",
    path: `${SERVER}/approve`,
    id: "approveChanges",
    summary: "Approves the changes that a digest names",
    request: z.object({ digest: text }),
    response: serverStatus,
    errors: { 400: "The body has no digest.", 404: UNPINNED, 409: "The tools have changed since that review." },
  },
  {
    method: "get",
    path: "/api/overview",
    id: "getOverview",
    summary: "Every server's status, uptime and traffic",
    response: snapshot,
  },
  {
    method: "get",
    path: "/api/events",
    id: "streamEvents",
    summary: "A snapshot, and then every change",
    streams: { "text/event-stream": "The schema `Events` lists the events and their data." },
    query: {
      logs: "A server whose log lines are sent too. It needs the admin token.",
      details: "With any value, each server's clients, memory and tokens are sent too, and the replicas.",
    },
    errors: { 404: "`logs` names no server.", 503: "Too many streams are open." },
  },
  { method: "get", path: "/api/openapi.json", id: "getDescription", summary: "This description", response: anyObject },
  {
    method: "post",
    path: "/api/dashboard/links",
    id: "createSignInLink",
    summary: "A link that signs one browser in to the dashboard",
    callers: ["admin"],
    response: describing<SignInLink>()(z.object({ url: text, expiresAt: time })),
  },
  {
    method: "post",
    path: "/api/dashboard/tickets",
    id: "redeemSignInCode",
    summary: "Trades a link's code for a ticket",
    callers: ["code"],
    response: describing<Ticket>()(z.object({ ticket: text, expiresAt: time })),
  },
  {
    method: "get",
    path: "/api/dashboard/access",
    id: "getAccess",
    summary: "Succeeds for whoever may use the controls",
    response: z.object({ access: text }),
  },
  {
    method: "post",
    path: "/api/dashboard/logins/{name}",
    id: "logIn",
    summary: "Logs in to a server. Closing the connection gives the login up",
    streams: {
      "application/x-ndjson":
        "Lines with `visit`, an address to open, and then one with `done` or `error`. A `note` is for the user.",
    },
    errors: { 409: "The server can have no login." },
  },
];
