// The description of /api. It is served at /api/openapi.json, and a test keeps schema/openapi.json equal to it.
import { VERSION } from "../../base/version.ts";
import { mayMonitor } from "../monitor.ts";
import { anyObject, list, object, ref, SCHEMAS, type Schema, text } from "./schemas.ts";

interface Operation {
  readonly method: "get" | "post";
  readonly path: string;
  readonly id: string;
  readonly summary: string;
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

const OPERATIONS: readonly Operation[] = [
  {
    method: "get",
    path: "/api/servers",
    id: "listServers",
    summary: "Every server's status, by name",
    gives: object({ servers: list(STATUS) }),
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
    summary: "The tools as the server wrote them, after filters",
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
];

const GUARD_ERRORS = {
  401: "The token is missing or wrong.",
  403: "The token may not do this, or the Host or Origin is foreign.",
};

const json = (schema: Schema) => ({ "application/json": { schema } });

function mapValues<From, To>(record: Readonly<Record<string, From>>, map: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));
}

function describe({ method, path, id, summary, gives, streams = {}, takes, query = {}, errors }: Operation): object {
  const isOfServer = path.startsWith(SERVER);
  const isMonitored = mayMonitor(method.toUpperCase(), path);
  const failures = {
    ...GUARD_ERRORS,
    ...(isMonitored && { 429: "A monitor token is over its rate limit." }),
    ...(isOfServer && { 404: "No server has that name." }),
    ...errors,
  };
  const content = {
    ...(gives && json(gives)),
    ...mapValues(streams, (description) => ({ schema: { ...text, description } })),
  };
  return {
    operationId: id,
    summary,
    security: isMonitored ? [{ admin: [] }, { monitor: [] }] : [{ admin: [] }],
    parameters: [
      ...(isOfServer ? [{ name: "name", in: "path", required: true, schema: text }] : []),
      ...Object.entries(query).map(([name, description]) => ({ name, in: "query", description, schema: text })),
    ],
    requestBody: takes && { required: true, content: json(takes) },
    responses: {
      200: { description: "Done.", content },
      ...mapValues(failures, (description) => ({ description, content: json(ref("Error")) })),
    },
  };
}

export function openApiDocument(): object {
  const paths: Record<string, object> = {};
  for (const each of OPERATIONS) paths[each.path] = { ...paths[each.path], [each.method]: describe(each) };
  const bearer = (description: string) => ({ type: "http", scheme: "bearer", description });
  return {
    openapi: "3.1.0",
    info: {
      title: "upkeep",
      version: VERSION,
      description: "Later releases may add fields, events, states, kinds and phases.",
      license: { name: "MIT", identifier: "MIT" },
    },
    servers: [{ url: "/" }],
    paths,
    components: {
      securitySchemes: {
        admin: bearer('UPKEEP_TOKEN, or the file "token" in UPKEEP_HOME.'),
        monitor: bearer("A monitor token from `upkeep token create`."),
      },
      schemas: SCHEMAS,
    },
  };
}
