// The OpenAPI description of /api. The build writes it to schema/openapi.json, which is served at /api/openapi.json.
import type { z } from "zod";
import { VERSION } from "../../base/version.ts";
import { mayMonitor } from "../roles.ts";
import { OPERATIONS, type Operation } from "./operations.ts";
import { apiError, jsonSchemaOf, namedSchemas } from "./schemas.ts";

const GUARD_ERRORS = {
  401: "The token is missing or wrong.",
  403: "The token may not do this, or the Host or Origin is foreign.",
};

const json = (shape: z.ZodType) => ({ "application/json": { schema: jsonSchemaOf(shape) } });
const TEXT = { type: "string" };

function mapValues<From, To>(record: Readonly<Record<string, From>>, map: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));
}

function describe(operation: Operation): object {
  const { method, path, id, summary, response, streams = {}, request, query = {}, errors } = operation;
  const isOfServer = path.includes("{name}");
  const isMonitored = mayMonitor(method.toUpperCase(), path);
  const callers = operation.callers ?? ["admin", "ticket", ...(isMonitored ? ["monitor"] : [])];
  const failures = {
    ...GUARD_ERRORS,
    ...(isMonitored && { 429: "A monitor token is over its rate limit." }),
    ...(isOfServer && { 404: "No server has that name." }),
    ...errors,
  };
  const content = {
    ...(response && json(response)),
    ...mapValues(streams, (description) => ({ schema: { ...TEXT, description } })),
  };
  return {
    operationId: id,
    summary,
    security: callers.map((scheme) => ({ [scheme]: [] })),
    parameters: [
      ...(isOfServer ? [{ name: "name", in: "path", required: true, schema: TEXT }] : []),
      ...Object.entries(query).map(([name, description]) => ({ name, in: "query", description, schema: TEXT })),
    ],
    requestBody: request && { required: true, content: json(request) },
    responses: {
      200: { description: "Done.", content },
      ...mapValues(failures, (description) => ({ description, content: json(apiError) })),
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
        ticket: bearer("The ticket of a browser that has signed in."),
        code: bearer("The code in a sign-in link. It works once."),
      },
      schemas: namedSchemas(),
    },
  };
}
