import { expect, test } from "vitest";
import { pathSegment } from "../../src/admin/names.ts";
import { start, TOKEN } from "../gateway/harness.ts";
import { bearer } from "./support.ts";

test("every name reaches its own server's routes", async () => {
  const names = ["", ".", "..", "...", "%2e%2e", "../x", "odd\ud83d"];
  const { listener } = await start(Object.fromEntries(names.map((name) => [name, { command: "x", enabled: false }])));
  const ask = (path) => fetch(`${listener.url}/api/servers/${path}`, { headers: bearer(TOKEN) });
  for (const name of names) {
    expect(await (await ask(pathSegment(name))).json()).toMatchObject({ name });
    expect(await (await ask(`${pathSegment(name)}/history`)).json()).toMatchObject({ calls: [] });
  }
});
