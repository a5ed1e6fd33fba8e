import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { expect, onTestFinished, test, vi } from "vitest";
import { supervisedTransport } from "../../src/sdk.ts";
import { startUpkeep } from "../support/upkeep.ts";
import { CLIENTS, connect, SHARED_CAPABILITIES } from "./clients.ts";
import { expectSameThroughUpkeep, play, playDirectly } from "./compare.ts";
import { INTENDED, withoutIntended } from "./intended.ts";
import { record } from "./recorder.ts";
import { bothErasOnStdio, bothErasOverHttp } from "./servers/both-eras.ts";
import { everything, filesystem, memory } from "./servers/reference.ts";

// One test starts up to forty processes.
vi.setConfig({ testTimeout: 180_000 });

test.each([
  ["the reference server with every feature", () => everything],
  ["the reference memory server", () => memory],
  ["the reference filesystem server", filesystem],
  ["an SDK 2 server of both eras, on stdio", () => bothErasOnStdio],
  ["an SDK 2 server of both eras, over HTTP", () => bothErasOverHttp],
])("%s works the same through upkeep", (label, server) => expectSameThroughUpkeep({ [label]: server() }));

// One shared process has one era, so only the server over HTTP is compared for a modern client too.
test.each([
  ["on stdio", bothErasOnStdio, ["legacy"]],
  ["over HTTP", bothErasOverHttp, ["legacy", "modern"]],
])("with default settings, a shared server %s is told of just the documented capabilities", (label, server, eras) => {
  const clients = Object.fromEntries(eras.map((era) => [era, { era, capabilities: SHARED_CAPABILITIES }]));
  return expectSameThroughUpkeep({ [label]: server }, { clients, ways: ["attach NAME", "/mcp/NAME"], defaults: {} });
});

test("the comparison notices one capability too many", async () => {
  const [server, client] = [bothErasOnStdio, CLIENTS["legacy, few capabilities"]];
  const { entry, received } = await record(server);
  // Roots in the config make upkeep declare that capability.
  const supervised = await play(server, client, supervisedTransport({ ...entry, roots: [tmpdir()] }), received);
  const declared = (run) => withoutIntended(run, { server, client }).saw[0].params.capabilities;
  expect([declared(await playDirectly(server, client)), declared(supervised)]).toEqual([{}, { roots: {} }]);
});

test("a modern client's roots reach a legacy server, though its next request can't be asked for them", async () => {
  const { entry, received } = await record(everything);
  const { url, headers } = await startUpkeep({ mcpServers: { s: { ...entry, capabilities: "client" } } });
  const client = await connect(CLIENTS["modern, many capabilities"], { url: `${url}/mcp/s`, headers });
  onTestFinished(() => client.sdk.close());
  await everything.steps.echo(client);
  // The server asks on a timer of its own, outside any call.
  await expect.poll(() => received.some(({ result }) => result?.roots)).toBe(true);
  await everything.steps.completion(client);
  expect((await client.call("get-roots-list")).content[0].text).toContain("temporary files");
});

test("the manual lists the intended differences", () => {
  const manual = readFileSync(new URL("../../docs/reliability.md", import.meta.url), "utf8");
  const section = manual.split("## Differential suite")[1].split("\n## ")[0];
  expect([...section.matchAll(/^- \*\*(.+?)\.\*\*/gm)].map(([, name]) => name)).toEqual(Object.keys(INTENDED));
});
