// The recipes in examples/, in a user's project with the real frameworks. The model is scripted, and nothing uses a network.
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { compile, examplesIn, read } from "../library/examples.ts";
import { ROOT } from "../library/support.ts";
import { findNode22 } from "../support/programs.mjs";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";

const node = findNode22();
const RECIPES = ["openai-agents", "langchain"];
const WARNING = "The call may have run. Check its effect before repeating it.";

function project(files = {}) {
  const folder = scratchFolder();
  const [modules, pinned] = [join(folder, "node_modules"), join(ROOT, ".cache/frameworks/node_modules")];
  mkdirSync(modules);
  symlinkSync(ROOT, join(modules, "mcp-upkeep"));
  for (const name of readdirSync(pinned)) symlinkSync(join(pinned, name), join(modules, name));
  for (const recipe of RECIPES) writeFileSync(join(folder, `${recipe}.mjs`), read(`examples/${recipe}.mjs`));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/** The model asks for a write, under which the server is killed, and then for a read. */
async function crashUnderWrite(recipe, options = {}) {
  const peer = scriptedStdio();
  const cwd = project({ "turn.mjs": read(`test/frameworks/${recipe}-turn.mjs`) });
  const calls = [
    { name: "notes__write", args: { tag: "write", hang: true } },
    { name: "notes__echo", args: { text: "still here" } },
  ];
  const turn = JSON.stringify({ config: { mcpServers: { notes: peer.entry } }, calls, ...options });
  // With no variables, there is no key and nothing turns tracing on.
  const running = promisify(execFile)(node, ["turn.mjs", turn], { cwd, env: { HOME: cwd } });
  onTestFinished(() => void running.child.kill("SIGKILL"));
  let killed = 0;
  const killUnderEachWrite = () => {
    for (; killed < peer.runs("write").length; killed++) process.kill(peer.pids().at(-1), "SIGKILL");
    return running.child.exitCode;
  };
  const [{ stdout }] = await Promise.all([running, expect.poll(killUnderEachWrite, { timeout: 50_000 }).toBe(0)]);
  return { told: JSON.parse(stdout), writes: peer.runs("write") };
}

test.each([
  ["openai-agents", {}],
  ["langchain", { retries: true }],
])("with the recipe for %s, the model is warned and the write is not repeated", async (recipe, options) => {
  const { told, writes } = await crashUnderWrite(recipe, options);
  expect(told).toEqual([expect.stringContaining(WARNING), expect.stringContaining("still here")]);
  expect(told[0]).toContain("SIGKILL");
  expect(told[0]).not.toMatch(/try again|please/i);
  expect(writes).toHaveLength(1);
  if (recipe === "openai-agents") expect(writes[0].params._meta.user).toBe("one");
});

// These keep the manual's account of the frameworks true.
test("without errorFunction, @openai/agents drops the warning", async () => {
  const [told] = (await crashUnderWrite("openai-agents", { adapter: "obvious" })).told;
  expect(told).toContain("Please try again");
  expect(told).not.toContain(WARNING);
});

test("with tools that throw, LangChain's retries repeat the write", async () => {
  const { writes } = await crashUnderWrite("langchain", { adapter: "obvious", retries: true });
  expect(writes.length).toBeGreaterThan(1);
});

test("the recipes and the manual's examples compile under strict", async () => {
  const examples = examplesIn("docs/frameworks.md").map(({ code }, index) => [`example-${index}.mts`, code]);
  expect(examples).toHaveLength(RECIPES.length);
  const flags = ["--noEmit", "--checkJs", "--typeRoots", join(ROOT, "node_modules/@types")];
  expect(await compile(project(Object.fromEntries(examples)), ...flags, ...examples.map(([name]) => name))).toBe("");
});
