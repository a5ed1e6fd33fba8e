import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { adminRoutes } from "../../src/admin/api.ts";
import * as dashboardRoutes from "../../src/admin/dashboard/shapes.ts";
import { openApiDocument } from "../../src/admin/openapi/document.ts";
import { Listeners } from "../../src/base/listeners.ts";
import { fileStore } from "../../src/store/files.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { observed } from "./support.ts";

const document = JSON.parse(JSON.stringify(openApiDocument()));
const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ method: method.toUpperCase(), path, ...operation })),
);

/** What is wrong with a value, where a field that the description lacks is wrong too. */
function mistakes(schema, value) {
  const closed = JSON.parse(JSON.stringify({ ...schema, components: document.components }), (_, part) =>
    part?.type === "object" && part.properties ? { ...part, additionalProperties: false } : part,
  );
  const ajv = new Ajv({ strict: false, validateFormats: false });
  return ajv.validate(closed, value) ? [] : ajv.errors;
}

test("the description is valid OpenAPI", async () => {
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });
});

test("the build has written the shipped copy", () => {
  const file = new URL("../../schema/openapi.json", import.meta.url);
  expect(JSON.parse(readFileSync(file, "utf8"))).toEqual(document);
});

test("it has exactly the routes that are served", async () => {
  const { history, json } = await observed({});
  const served = adminRoutes({ history, shutdown: new Listeners() })
    .routes.filter(({ method, path }) => method !== "ALL" && path.startsWith("/api/"))
    .map(({ method, path }) => `${method} ${path.replace(/:(\w+)/g, "{$1}")}`);
  const dashboard = operations.filter(({ path }) => path.startsWith("/api/dashboard/"));
  const rest = operations.filter((each) => !dashboard.includes(each) || each.path.includes("/logins/"));
  expect(rest.map(({ method, path }) => `${method} ${path}`).sort()).toEqual(served.sort());
  expect(dashboard.map(({ path }) => path.replace("{name}", "")).sort()).toEqual(Object.values(dashboardRoutes).sort());
  expect(await json("/api/openapi.json")).toEqual(document);
});

test("real answers and events are as it says", async () => {
  const upkeep = await observed(
    { one: { ...scriptedStdio().entry, pin: true } },
    { store: fileStore(scratchFolder()) },
  );
  const stream = await upkeep.follow("?logs=one&details");
  process.kill(upkeep.status("one").pid, "SIGKILL");
  await stream.sees("incident", { outcome: "recovered" });
  await upkeep.call("one", "echo");
  upkeep.history.setConfigProblem({ file: "f", line: 1, message: "m", hint: "h", since: new Date().toISOString() });
  upkeep.clock.skip(3_000);
  await stream.sees("heartbeat");

  const { digest } = await upkeep.json("/api/servers/one/pending");
  const isOrder = ({ path }) => Number(/(start|stop)$/.test(path));
  for (const { method, path, responses, requestBody } of operations.toSorted((a, b) => isOrder(a) - isOrder(b))) {
    if (!responses[200].content["application/json"]) continue;
    for (const name of ["one", "nope"]) {
      const body = requestBody && JSON.stringify({ name: "echo", digest });
      const token = path.endsWith("/tickets") ? upkeep.listener.newSignInLink().url.split("code=")[1] : undefined;
      const response = await upkeep.ask(path.replace("{name}", name), { method, body, token });
      expect(response.status, path).toBe(name === "nope" && path.includes("{name}") ? 404 : 200);
      const { schema } = responses[response.status].content["application/json"];
      expect(mistakes(schema, await response.json()), path).toEqual([]);
    }
  }

  await upkeep.fleet.remove(upkeep.fleet.get("one"));
  await upkeep.close();
  await stream.closed;
  const { Events } = document.components.schemas;
  const latest = Object.fromEntries(stream.events.map(({ event, data }) => [event, data]));
  expect(Object.keys(latest).sort()).toEqual(Object.keys(Events.properties).sort());
  expect(mistakes(Events, latest)).toEqual([]);
});
