import { rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { describeConfigError } from "../../src/host/config-problem.ts";
import { saveAs } from "../config/support.ts";
import { scratchUser } from "../daemon/support.ts";
import { configFile, startUpkeep } from "../support/upkeep.ts";

const OFF = { command: "x", enabled: false };

test("status names the file, the line and the fix of a bad save, until a good one", async () => {
  const file = configFile({ mcpServers: { s: OFF } });
  const upkeep = await startUpkeep(file);
  const problem = async () => (await (await upkeep.api("/servers")).json()).configProblem;

  writeFileSync(file, '{ "mcpServers": {\n"s": {}\n"t": {} } }');
  await expect.poll(problem).toMatchObject({ file, line: 3 });
  const { since } = await problem();
  const [text, json] = await Promise.all([upkeep.cli("status"), upkeep.cli("status", "--json")]);
  expect(text.stdout).toContain(`${file}:3: a comma is missing\n  Put one after`);
  expect(JSON.parse(json.stdout)).toMatchObject({
    servers: [{ name: "s" }],
    configProblems: [{ file, line: 3, hint: expect.stringContaining("Put one"), upkeep: { command: "serve" } }],
  });

  writeFileSync(file, '{ "mcpServers": {},\n"maxStarting": "many" }');
  await expect.poll(problem).toMatchObject({ line: 2, message: expect.stringContaining("maxStarting must"), since });
  rmSync(file);
  await expect.poll(problem).toMatchObject({ message: `${file} does not exist`, hint: expect.stringMatching(/back/) });

  writeFileSync(file, '{ "mcpServers": {\n"s": { "command": "x", "args": 5 } } }');
  await upkeep.reaches("s", "parked");
  expect(await problem()).toBeUndefined();
  const { hint } = (await upkeep.status("s")).cause;
  expect((await upkeep.cli("status")).stdout).toContain(
    `${file}:2: mcpServers.s.args must be a list, such as ["a", "b"]\n  ${hint}`,
  );
});

test("so does it for a daemon that could not start, which starts by itself after a good save", async () => {
  const user = scratchUser();
  user.write('{ "mcpServers": {\n  "it": oops');
  await (await user.attach("it")).close();
  const status = async () => JSON.parse((await user.cli("status", "--json")).stdout || "{}");
  await expect.poll(status).toMatchObject({ configProblems: [{ line: 2, upkeep: { command: "daemon" } }] });
  user.configure({ it: OFF });
  await expect.poll(status, { interval: 1_000 }).toEqual({ servers: [expect.objectContaining({ name: "it" })] });
});

test.each([
  ["c.json", '{"mcpServers": {"s": {"env": {"TOKEN=hunter2"}}}}'],
  ["c.json", '{"mcpServers": {"s": {"args": "--token", "hunter2"]}}}'],
  ["c.yaml", "mcpServers:\n  s:\n    env:\n      TOKEN: a\n      hunter2\n    command: x: y"],
  ["c.toml", '[mcpServers.s.env]\nTOKEN = "a"\nhunter2=="'],
])("a secret that is parsed as a key is not shown: %s %j", async (name, text) => {
  const file = saveAs(name, text);
  const problem = describeConfigError(file, await loadConfig(file, {}).catch((error) => error));
  expect(problem.line).toBeGreaterThan(0);
  expect(JSON.stringify(problem)).not.toContain("hunter2");
});
