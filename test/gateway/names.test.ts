import { expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { policyFor, replayRulesOf } from "../../src/daemon/replay-rules.ts";
import { startWithStore } from "../access/support.ts";
import { connect } from "./clients.ts";
import { puppet, tool } from "./harness.ts";

const named = (name) =>
  puppet({ name, instructions: "Hello", tools: [tool("ask"), tool("a.b")], prompts: [{ name: "p" }] });

test("every listed name begins with a letter, takes no other server's, and the old names still call", async () => {
  const names = ["-x", "3d-print", "s_-x", "日本語"];
  const upkeep = await startWithStore(Object.fromEntries(names.map((name) => [name, named(name)])));
  const { sdk, toolNames, call } = await connect("v1", upkeep.http());
  const listed = await toolNames();
  expect(listed).toHaveLength(8);
  for (const name of listed) expect(name).toMatch(/^[A-Za-z][\w-]{0,47}$/);
  const prefixes = [...sdk.getInstructions().matchAll(/prefix (\S+)/g)].map(([, prefix]) => prefix);
  expect(prefixes.slice(1, 3)).toEqual(["s_3d-print__", "s_-x__"]);
  for (const [index, name] of names.entries()) {
    expect(listed).toContain(`${prefixes[index]}ask`);
    for (const prefix of [prefixes[index], `${name}__`]) {
      expect(await call(`${prefix}ask`)).toMatchObject({ server: name, tool: "ask" });
      expect((await sdk.getPrompt({ name: `${prefix}p` })).messages[0].content.text).toBe(`${name} p`);
    }
  }
  // This is the alias that version 0.1.0 listed.
  expect(await call("_____a_b_a56b1cc4")).toMatchObject({ server: "日本語", tool: "a.b" });

  const limited = await connect("v1", upkeep.http(), { token: await upkeep.token("t", ["3d-print:ask"]) });
  expect(await limited.toolNames()).toEqual(["s_3d-print__ask"]);
  expect((await limited.call("3d-print__ask")).server).toBe("3d-print");
  await expect(limited.call("3d-print__a.b")).rejects.toThrow("Unknown tool");
});

test("attach applies a tool's replay setting under each name that calls it", () => {
  const entry = { command: "x", replay: "always", tools: { overrides: { pay: { replay: "never" } } } };
  const rules = replayRulesOf([readEntry("3d", entry, { env: {}, folder: "." })], true);
  const policies = ["s_3d__pay", "3d__pay", "pay", "s_3d__ask"].map((name) => policyFor(rules, name));
  expect(policies).toEqual(["never", "never", "never", "always"]);
});
