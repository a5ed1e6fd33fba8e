// All of this is promised to users. Adding to it is a decision, and taking from it breaks them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as gateway from "../../src/gateway.ts";
import * as root from "../../src/index.ts";
import * as sdk from "../../src/sdk.ts";
import { failureOf, owned, ROOT } from "./support.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const words = (text) => text.trim().split(/\s+/).sort();

function membersOf(value) {
  if (value === Object.prototype || value === Error.prototype) return [];
  const own = Object.getOwnPropertyNames(value).filter((name) => name !== "constructor");
  return [...new Set([...own, ...membersOf(Object.getPrototypeOf(value))])].sort();
}

test("the entry points", () => {
  expect(Object.keys(JSON.parse(read("package.json")).exports)).toEqual([
    ".",
    "./sdk",
    "./gateway",
    "./config.schema.json",
    "./package.json",
  ]);
});

test.each([
  [
    "index",
    root,
    "Fleet ServerError UpkeepError supervise",
    `CallOptions CallToolResult Cause Delivery Failure FleetConfig Handlers Logger LogLine ServerConfig ServerInfo
     ServerNotification ServerStatus SupervisedServer Tool UpkeepOptions`,
  ],
  ["sdk", sdk, "supervisedTransport", "SupervisedTransport"],
  ["gateway", gateway, "serve", "RunningGateway ServeOptions"],
])("the values and types of %s", (name, module, values, types) => {
  expect(Object.keys(module).sort()).toEqual(words(values));
  const lists = read(`dist/${name}.d.ts`).match(/(?<=\{)[^}]*/g);
  expect(words(lists.join(" ").replace(/\btype\b|,/g, " "))).toEqual(words(`${values} ${types}`));
});

test("the members of what they return", async () => {
  const shared = `callTool close complete getPrompt listPrompts listResources listResourceTemplates listTools on
    readResource ready request status`;
  const server = owned(root.supervise({}));
  const fleet = owned(new root.Fleet());
  expect(membersOf(server)).toEqual(words(`${shared} info logs name restart setLogLevel start stop subscribe`));
  expect(membersOf(fleet)).toEqual(words(`${shared} add get remove servers`));
  expect(Object.getOwnPropertyNames(root.Fleet).sort()).toEqual(words("fromFile length name prototype"));
  expect(membersOf(await failureOf(server.ready()))).toEqual(words("delivery fault message name retryAt server stack"));
  expect(membersOf(new root.ServerError(1, ""))).toEqual(words("code data message name stack"));
  expect(membersOf(owned(sdk.supervisedTransport({})))).toEqual(
    words("close onclose onerror onmessage send server start"),
  );
  expect(membersOf(owned(await gateway.serve(fleet, { port: 0 })))).toEqual(words("close token url"));
});

test("the library's declarations name no internals", () => {
  const files = new Set(["dist/index", "dist/sdk", "dist/gateway"]);
  for (const file of files) {
    if (!/^dist\/(library\/|\w+$)/.test(file)) continue;
    for (const [, path] of read(`${file}.d.ts`).matchAll(/"(\.[^"]+)\.ts"/g))
      files.add(join(file, "..", path).replaceAll("\\", "/"));
  }
  expect([...files].map((file) => file.slice("dist/".length)).sort()).toEqual(
    words(`index sdk gateway base/logger config/input lifecycle/cause supervisor/status library/endpoint library/errors
      library/fleet library/serve library/server library/supervise library/transport library/types`),
  );
});
