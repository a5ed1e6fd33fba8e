import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, test } from "vitest";
import { Listeners } from "../../src/base/listeners.ts";
import { serve } from "../../src/gateway.ts";
import { Fleet } from "../../src/index.ts";
import { EMBEDDING } from "../../src/library/embedding.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { owned, textOf } from "./support.ts";

async function connect(url, token, mode) {
  const client = owned(new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } }));
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  return client;
}

test.each(["legacy", "auto"])("a %s client shares the host's servers, which outlive the gateway", async (mode) => {
  const fleet = owned(new Fleet());
  let url: string;
  {
    await using gateway = await serve(fleet, { port: 0 });
    url = gateway.url;
    const { pid } = await fleet.add("a", scriptedStdio().entry).ready();
    const client = await connect(url, gateway.token, mode);
    expect(await textOf(client.callTool({ name: "a__pid" }))).toBe(String(pid));
    expect((await fetch(url, { method: "POST" })).status).toBe(401);
    await gateway.close();
  }
  await expect(fetch(url)).rejects.toThrow();
  expect(await textOf(fleet.callTool("a__echo", { text: "still here" }))).toBe("still here");
});

test("auth: false opens /mcp and nothing else", async () => {
  const { url } = owned(await serve(owned(new Fleet()), { port: 0, auth: false, token: "mine" }));
  expect(await (await connect(url, undefined, "legacy")).ping()).toEqual({});
  const api = new URL("/api/servers", url);
  expect((await fetch(api)).status).toBe(401);
  expect(await (await fetch(api, { headers: { authorization: "Bearer mine" } })).json()).toEqual({ servers: [] });
});

test("what can't be served is refused, with the reason", async () => {
  const fleet = owned(new Fleet());
  const { port } = new URL(owned(await serve(fleet, { port: 0 })).url);
  await expect(serve(fleet, { port: Number(port) })).rejects.toThrow("already in use");
  await expect(serve(fleet, { port: 0, token: "two words" })).rejects.toThrow("no spaces");
  // No such port can be bound, so nothing is opened even if the check is lost.
  await expect(serve(fleet, { port: -1, host: "0.0.0.0", auth: false })).rejects.toThrow("auth: false works only");
  await expect(serve(new Fleet({}, { handlers: { roots: () => [] } }), { port: 0 })).rejects.toThrow("roots handler");
  await expect(serve({ mcpServers: {} }, { port: 0 })).rejects.toThrow("takes a Fleet");
});

test("a gateway that is opened and closed leaves no listener behind", async () => {
  const fleet = owned(new Fleet());
  await fleet.add("a", scriptedStdio().entry).ready();
  const countsAfterUse = async (mode) => {
    const gateway = await serve(fleet, { port: 0 });
    await (await connect(gateway.url, gateway.token, mode)).callTool({ name: "a__pid" });
    await fetch(new URL("/api/events", gateway.url), { headers: { authorization: `Bearer ${gateway.token}` } });
    await gateway.close();
    const { fleet: inner, history } = fleet[EMBEDDING];
    const parts = [inner, history, ...inner.servers, ...inner.servers.flatMap(({ pools }) => pools)];
    return parts.flatMap(Object.values).flatMap((each) => (each instanceof Listeners ? each.size : []));
  };
  const first = await countsAfterUse("legacy");
  expect([await countsAfterUse("auto"), await countsAfterUse("legacy")]).toEqual([first, first]);
});
