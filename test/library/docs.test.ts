// Compiles and runs each example of docs/library.md, and compares what it prints with its `// →` comments.
import { expect, test } from "vitest";
import { scriptedHttp } from "../support/scripted.ts";
import { compile, examplesIn, read } from "./examples.ts";
import { project, ROOT, runNode } from "./support.ts";

const examples = examplesIn("docs/library.md");

test("every example compiles under strict, against the built declarations", async () => {
  const files = Object.fromEntries(examples.map(({ code }, index) => [`example-${index}.mts`, code]));
  // This one shows that the types have not decayed to `any`.
  files["wrong.mts"] = `
    import { type CallToolResult, type Failure, supervise, type Tool } from "mcp-upkeep";
    // @ts-expect-error
    export const tool: Tool = { name: "no schema" };
    // @ts-expect-error
    export const result: CallToolResult = { content: "text" };
    // @ts-expect-error
    export const delivery: Failure["delivery"] = "sent";
    // @ts-expect-error
    supervise({ url: "", headers: () => "text" });
    // @ts-expect-error
    supervise({ url: "", headers: async () => "text" });
    // @ts-expect-error
    supervise({ url: "" }).callTool("tool", ["list"]);
    // @ts-expect-error
    supervise({ url: "" }).getPrompt("prompt", { count: 1 });`;
  // An interface has no index signature, so it fits no `Record`.
  files["interfaces.mts"] = `
    import { supervise } from "mcp-upkeep";
    interface Auth { Authorization: string; "X-Tenant"?: string }
    declare const auth: Auth;
    supervise({ url: "", headers: () => auth });
    supervise({ url: "", headers: async ({ unauthorized }) => (unauthorized ? new Headers() : auth) });
    const server = supervise({ url: "", headers: async (): Promise<Auth> => auth });
    await server.callTool("tool", auth, { _meta: auth });
    await server.getPrompt("prompt", auth);
    await server.getPrompt("prompt", {} as Record<string, string> | undefined);
    await server.getPrompt("prompt", undefined, { timeout: 1 });
    await server.request("method", auth);`;
  expect(await compile(project(files), "--noEmit", ...Object.keys(files))).toBe("");
});

test.each(examples)("$heading", async ({ language, code }) => {
  const { entry } = await scriptedHttp();
  const main = code.replace("https://example.com/mcp", entry.url);
  const folder = project({ [`main.m${language}`]: main, "server.mjs": read("examples/server.mjs") });
  if (language === "ts") expect(await compile(folder, "--noCheck", "main.mts")).toBe("");
  const stdout = `${code.match(/(?<=\/\/ → ).*/g).join("\n")}\n`;
  expect(await runNode(folder, "main.mjs")).toEqual({ stdout, stderr: "" });
});

test("examples/library.mjs", async () => {
  expect(await runNode(ROOT, "examples/library.mjs")).toEqual({
    stdout: "exited with code 3: Out of cheese (delivery: unknown)\n2 + 3 = 5\nstopped after 1 restart\n",
    stderr: "",
  });
});
