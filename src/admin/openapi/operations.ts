import { anyObject, list, object, ref, type Schema, text, time } from "./schemas.ts";

export interface Operation {
  readonly method: "get" | "post";
  readonly path: string;
  readonly id: string;
  readonly summary: string;
  /** The security schemes that it takes, where those are not the usual ones. */
  readonly callers?: readonly string[];
  /** The JSON of a 200. */
  readonly gives?: Schema;
  /** Its other media types, each with what it holds. */
  readonly streams?: Readonly<Record<string, string>>;
  readonly takes?: Schema;
  /** Optional parameters, each with its meaning. */
  readonly query?: Readonly<Record<string, string>>;
  readonly errors?: Readonly<Record<number, string>>;
}

const SERVER = "/api/servers/{name}";
const STATUS = ref("ServerStatus");
const UNPINNED = "No server has that name, or it is not pinned.";

export const OPERATIONS: readonly Operation[] = [
  {
    method: "get",
    path: "/api/servers",
    id: "listServers",
    summary: "Every server's status, by name",
    gives: object({ servers: list(STATUS) }, { replica: text, replicas: list(ref("Replica")), store: ref("Store") }),
  },
  { method: "get", path: SERVER, id: "getServer", summary: "One server's status", gives: STATUS },
  ...["start", "stop", "restart"].map(
    (action): Operation => ({
      method: "post",
      path: `${SERVER}/${action}`,
      id: `${action}Server`,
      summary: `Orders a ${action}, and gives the status once the outcome is known, even if that is a failure`,
      gives: STATUS,
    }),
  ),
  {
    method: "get",
    path: `${SERVER}/logs`,
    id: "getLogs",
    summary: "Recent log lines, with secrets masked",
    gives: object({ logs: list(ref("LogLine")) }),
  },
  {
    method: "get",
    path: `${SERVER}/history`,
    id: "getHistory",
    summary: "Incidents and recent calls. A monitor token gets no calls",
    gives: ref("ServerHistory"),
  },
  {
    method: "get",
    path: `${SERVER}/tools`,
    id: "listTools",
    summary: "The tools as the server wrote them, after filters, and in `held` the names that a pin holds back",
    gives: object({ tools: list(anyObject) }),
    errors: { 502: "The server could not be listed." },
  },
  {
    method: "post",
    path: `${SERVER}/call`,
    id: "callTool",
    summary: "Calls a tool. Closing the connection cancels the call",
    takes: object({ name: text }, { arguments: anyObject }),
    gives: object({ result: anyObject }),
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
    gives: ref("Review"),
    errors: { 404: UNPINNED },
  },
  {
    method: "post",
    path: `${SERVER}/approve`,
    id: "approveChanges",
    summary: "Approves the changes that a digest names",
    takes: object({ digest: text }),
    gives: STATUS,
    errors: { 400: "The body has no digest.", 404: UNPINNED, 409: "The tools have changed since that review." },
  },
  {
    method: "get",
    path: "/api/overview",
    id: "getOverview",
    summary: "Every server's status, uptime and traffic",
    gives: ref("Snapshot"),
  },
  {
    method: "get",
    path: "/api/events",
    id: "streamEvents",
    summary: "A snapshot, and then every change",
    streams: { "text/event-stream": "The schema `Events` lists the events and their data." },
    query: { logs: "A server whose log lines are sent too. It needs the admin token." },
    errors: { 404: "`logs` names no server.", 503: "Too many streams are open." },
  },
  { method: "get", path: "/api/openapi.json", id: "getDescription", summary: "This description", gives: anyObject },
  {
    method: "post",
    path: "/api/dashboard/links",
    id: "createSignInLink",
    summary: "A link that signs one browser in to the dashboard",
    callers: ["admin"],
    gives: object({ url: text, expiresAt: time }),
  },
  {
    method: "post",
    path: "/api/dashboard/tickets",
    id: "redeemSignInCode",
    summary: "Trades a link's code for a ticket",
    callers: ["code"],
    gives: object({ ticket: text, expiresAt: time }),
  },
  {
    method: "get",
    path: "/api/dashboard/access",
    id: "getAccess",
    summary: "Succeeds for whoever may use the controls",
    gives: object({ access: text }),
  },
  {
    method: "post",
    path: "/api/dashboard/logins/{name}",
    id: "logIn",
    summary: "Logs in to a server. Closing the connection gives the login up",
    streams: {
      "application/x-ndjson": "A line with `visit`, the address to open, and then one with `done` or `error`.",
    },
    errors: { 409: "The server can have no login." },
  },
];
