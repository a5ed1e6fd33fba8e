import { readFileSync } from "node:fs";
import type { Locator, Page } from "playwright-core";
import { expect, test } from "vitest";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { startUpkeep, TOKEN } from "../support/upkeep.ts";
import { bringToFront, button, openServer, openTab, panel, printedLink, shows, useBrowser } from "./support.ts";

const open = useBrowser();
const TEXT = { type: "string" };
const BIG = "9007199254740993";

const tool = (name: string, schema: object) => ({ name, inputSchema: { type: "object", ...schema } });
const openTool = (page: Page, name: string) => button(page, new RegExp(`^${name}\\b`)).click();

async function pageOf(entry: object, others = {}) {
  const upkeep = await startUpkeep({ mcpServers: { s: entry, ...others } });
  const page = await open(await printedLink(upkeep));
  await openServer(page, "s");
  return { page, upkeep, tools: panel(page, "Tools") };
}

/** Runs the open tool, and returns the arguments as the page sent them. */
async function run(page: Page): Promise<string> {
  const [request] = await Promise.all([page.waitForRequest(/\/call$/), button(page, "Run").click()]);
  await shows(page.locator(".result"), "Answered in");
  return /"arguments":(.*)\}$/s.exec(request.postData())[1];
}

async function saved(saveButton: Locator) {
  const [download] = await Promise.all([saveButton.page().waitForEvent("download"), saveButton.click()]);
  return { name: download.suggestedFilename(), content: readFileSync(await download.path(), "latin1") };
}

test("each value is sent as it was typed, and what is not JSON is refused", async () => {
  const properties = { id: { type: "integer" }, mode: { enum: ["fast", "safe"] }, force: { type: "boolean" } };
  const server = scriptedStdio({
    moreTools: [
      tool("typed", { properties: { ...properties, tags: { type: "array" }, unused: TEXT }, required: ["id"] }),
      tool("file", { properties: { body: TEXT, suffix: TEXT }, required: ["body"] }),
    ],
  });
  const { page } = await pageOf(server.entry);
  const received = () => server.received("tools/call").map(({ params }) => params.arguments);
  await openTool(page, "typed");
  await page.getByLabel(/^id/).fill(BIG);
  await page.getByLabel("mode").selectOption('"safe"');
  await page.getByLabel("force").selectOption("false");
  await page.getByLabel("tags").fill("[oops");
  await button(page, "Run").click();
  expect(await page.locator("textarea:invalid").count()).toBe(1);
  await page.getByLabel("tags").fill('["a"]');
  expect(await run(page)).toBe(`{"id":${BIG},"mode":"safe","force":false,"tags":["a"]}`);

  await openTool(page, "file");
  const body = page.getByLabel(/^body/);
  await button(page, "Run").click();
  expect(await page.locator("textarea:invalid").count()).toBe(1);
  for (const box of await page.getByLabel("Empty string").all()) await box.check();
  await run(page);
  await page.getByLabel("Empty string").last().uncheck();
  await body.focus();
  await page.keyboard.insertText(" one\n\n\ttwo 😀 \n");
  await run(page);
  await body.fill("a");
  for (const key of ["Shift+Enter", "b", "Enter", "c", "Control+Enter"]) await page.keyboard.press(key);
  await expect.poll(received).toHaveLength(4);

  await button(page, "Edit as JSON").click();
  const json = page.getByLabel("Arguments as JSON");
  expect(JSON.parse(await json.inputValue())).toEqual({ body: "a\nb\nc" });
  await json.fill("[]");
  expect(await page.locator("textarea:invalid").count()).toBe(1);
  await json.fill('{\n  "body": "a\\r\\n",\n  "suffix": null\n}\n');
  await run(page);
  expect(received().slice(1)).toEqual([
    { body: "", suffix: "" },
    { body: " one\n\n\ttwo 😀 \n" },
    { body: "a\nb\nc" },
    { body: "a\r\n", suffix: null },
  ]);
});

test("a form follows its schema, also when the tool changes, and tools can be filtered", async () => {
  const shape = (kind: string, size: string) => ({
    properties: { kind: { const: kind }, [size]: { type: "number" } },
    required: ["kind", size],
  });
  const draw = tool("draw", {
    properties: { colour: TEXT },
    oneOf: [shape("disc", "radius"), shape("square", "side")],
  });
  const copy = (properties: object) => ({ ...tool("copy", { properties }), description: "Duplicates a file" });
  const server = await scriptedHttp({ moreTools: [draw, copy({ from: TEXT, to: TEXT })] });
  const { page, upkeep, tools } = await pageOf(server.entry);

  await openTool(page, "draw");
  await page.getByLabel(/^colour/).fill("red");
  await page.getByLabel(/^radius/).fill("1");
  await page.getByLabel("Set of arguments").selectOption('kind: "square"');
  await page.getByLabel(/^side/).fill("2");
  expect(await run(page)).toBe('{"kind":"square","side":2,"colour":"red"}');

  await openTool(page, "echo");
  await page.getByLabel("Arguments as JSON").fill('{"text":"free-form"}');
  await run(page);
  await shows(tools.locator(".result"), "free-form");

  await page.getByLabel("Filter tools").fill("FILE dupl");
  await expect.poll(() => tools.getByRole("listitem").count()).toBe(1);
  await openTool(page, "copy");
  await page.getByLabel(/^from/).fill("a");
  await page.getByLabel(/^to/).fill("b");
  server.script.moreTools = [draw, copy({ force: { type: "boolean" }, to: TEXT })];
  // Another client's listing finds the change, which alters nothing in the server's status.
  await expect.poll(async () => (await upkeep.api("/servers/s/tools")).text()).toContain("force");
  await shows(tools.getByRole("alert"), "arguments have changed");
  await page.getByLabel(/^force/).selectOption("true");
  expect(await run(page)).toBe('{"force":true,"to":"b"}');

  await page.getByLabel("Filter tools").clear();
  server.script.moreTools = [draw];
  await upkeep.api("/servers/s/restart", { method: "POST" });
  await shows(tools, /copy\s+no longer listed\s+Answered in/);
  await page.getByLabel("Filter tools").fill("nothing like it");
  await shows(tools, "No tool matches");
});

test("a call goes on behind another tool, server or tab, until it is cancelled or its tab signs out", async () => {
  const answers = [];
  const server = await scriptedHttp({
    intercept({ method, id }, response) {
      const result = { content: [{ type: "text", text: "Worth the wait" }] };
      const answer = JSON.stringify({ jsonrpc: "2.0", id, result });
      const send = () => response.writeHead(200, { "content-type": "application/json" }).end(answer);
      return method === "tools/call" && answers.push(send);
    },
  });
  const { page, tools } = await pageOf(server.entry, { other: (await scriptedHttp()).entry });
  await openTool(page, "write");
  await button(page, "Run").click();
  await expect.poll(() => answers).toHaveLength(1);

  await openTool(page, "read");
  await shows(button(page, /^write/), "running");
  await page.getByRole("link", { name: "All servers" }).click();
  await openServer(page, "other");
  expect(await button(page, /^write/).innerText()).not.toContain("running");
  await openTab(page);
  answers[0]();
  await bringToFront(page);
  await page.getByRole("link", { name: "All servers" }).click();
  await openServer(page, "s");
  await shows(button(page, /^write/), "answered");
  await openTool(page, "write");
  await shows(tools, "Worth the wait");
  expect(server.received("notifications/cancelled")).toEqual([]);

  for (const name of ["busy", "count", "echo", "put", "read"]) {
    await openTool(page, name);
    await button(page, "Run").click();
  }
  await shows(tools, "Not sent: 4 calls");
  await openTool(page, "put");
  await button(page, "Cancel").click();
  await shows(tools, /Cancelled.*may have run/);
  await expect.poll(() => server.received("notifications/cancelled")).toHaveLength(1);

  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Sign out").click();
  await expect.poll(() => server.received("notifications/cancelled")).toHaveLength(4);
  await page.getByLabel("Or paste a token").fill(TOKEN);
  await button(page, "Sign in").click();
  await openTool(page, "write");
  expect(await tools.innerText()).not.toMatch(/Worth the wait|running|failed/);
  await button(page, "Run").click();
  await button(page, "Cancel").waitFor();

  const asked = page.waitForEvent("dialog");
  await page.close({ runBeforeUnload: true });
  expect((await asked).type()).toBe("beforeunload");
  await (await asked).accept();
});

test("all of a result can be seen or saved, as it was sent", async () => {
  const text = (value: string) => ({ type: "text", text: value });
  const long = `${"word ".repeat(30_000)}the end`;
  const html = "<script>alert(1)</script><b>bold</b>";
  const bytes = "\x00\xff\x80binary";
  const kinds = [
    { type: "audio", mimeType: "audio/wav", data: btoa(bytes) },
    { type: "image", mimeType: "image/svg+xml", data: btoa(html) },
    { type: "resource", resource: { uri: "file:///a.pdf", mimeType: "application/pdf", blob: btoa(bytes) } },
    { type: "resource", resource: { uri: "file:///b.html", mimeType: "text/html", text: html } },
    { type: "resource_link", uri: "javascript:alert(1)", name: "a link" },
    { type: "hologram", depth: 3 },
  ];
  const results = {
    many: JSON.stringify({ content: Array.from({ length: 280 }, (_, index) => text(`block ${index + 1}.`)) }),
    long: JSON.stringify({ content: [text(long)] }),
    structured: `{"content":[],"structuredContent":{"id":${BIG},"huge":1e999}}`,
    kinds: JSON.stringify({ content: kinds }),
    nothing: '{"content":[]}',
  };
  const server = await scriptedHttp({
    moreTools: Object.keys(results).map((name) => tool(name, { properties: {} })),
    intercept: ({ method, id, params }, response) =>
      method === "tools/call" &&
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${results[params.name]}}`),
  });
  const { page, tools } = await pageOf(server.entry);
  const result = tools.locator(".result");
  async function call(name: string) {
    await openTool(page, name);
    await run(page);
  }

  await call("many");
  await shows(result, "block 80.");
  await button(page, "Show more: 80 blocks left").click();
  await shows(result, "block 280.");

  await call("long");
  expect(await saved(button(page, "Save text"))).toEqual({ name: "long-1.txt", content: long });
  await button(page, "Show all").click();
  await shows(result, "the end");

  await call("structured");
  await shows(result, `"id": ${BIG},\n  "huge": 1e999`);
  expect((await saved(button(page, "Save the whole answer"))).content).toBe(`{"result":${results.structured}}`);

  await call("nothing");
  await shows(result, "The result has no content");

  await call("kinds");
  for (const shown of [html, "file:///a.pdf", "javascript:alert(1)", '"depth": 3']) await shows(result, shown);
  expect(await result.locator("audio").count()).toBe(1);
  expect(await result.locator("img, script, b, a").count()).toBe(0);
  const files = [];
  for (const each of await button(page, "Save file").all()) files.push(await saved(each));
  expect(files).toEqual([
    { name: "kinds-1.wav", content: bytes },
    { name: "kinds-2.bin", content: html },
    { name: "kinds-3.pdf", content: bytes },
  ]);

  await page.setViewportSize({ width: 320, height: 700 });
  expect(await tools.getByRole("list").evaluate((list) => list.scrollWidth - list.clientWidth)).toBe(0);
});
