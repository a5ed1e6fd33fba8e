import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { connect, form } from "../gateway/clients.ts";
import { puppet, start } from "../gateway/harness.ts";
import { call, initialize, lines } from "../gateway/raw.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { spawnUpkeep } from "../support/upkeep.ts";

test.skipIf(process.platform === "win32")(
  "an answer that arrives while upkeep is paused past callTimeout is delivered",
  async () => {
    const peer = scriptedStdio();
    const { child } = spawnUpkeep(["wrap", "--call-timeout", "3s", "--", peer.entry.command, ...peer.entry.args]);
    const client = lines({ input: child.stdin, output: child.stdout });
    await client.send(initialize());
    const until = join(scratchFolder(), "released");
    const answer = client.send(call(1, { tag: "w", until }, "busy"));
    await expect.poll(() => peer.runs("w")).toHaveLength(1);
    child.kill("SIGSTOP");
    writeFileSync(until, "");
    // The pause itself is what is tested.
    await delay(3_200);
    child.kill("SIGCONT");
    expect((await answer).result).toEqual({ content: [{ type: "text", text: "done" }] });
  },
);

test.each(["v1", "v2 modern"])(
  "%s: a client is told of a restart after the server's own content, once",
  async (kind) => {
    const server = puppet();
    const upkeep = await start({ s: server });
    const { sdk } = await connect(kind, upkeep.http("s"));
    const result = { content: [{ type: "text", text: "own" }], _meta: { own: 1 } };
    const use = () => sdk.callTool({ name: "do", arguments: { result } });
    await use();
    server.kill();
    await expect.poll(() => upkeep.status("s")).toMatchObject({ state: "ready", epoch: 2 });
    expect(await use()).toMatchObject({
      content: [...result.content, { type: "text", text: expect.stringContaining("SIGKILL") }],
      _meta: { own: 1, "upkeep/restarted": { server: "s", cause: { kind: "exited" } } },
    });
    expect((await use()).content).toEqual(result.content);
  },
);

test("a client is asked though another window of its user has closed during a call", async () => {
  const server = puppet();
  const upkeep = await start({ s: server });
  const [first, second] = await Promise.all([connect("v1", upkeep.http("s")), connect("v1", upkeep.http("s"))]);
  const cancel = new AbortController();
  first.sdk.callTool({ name: "do", arguments: { wait: true } }, undefined, { signal: cancel.signal }).catch(() => {});
  await server.called(1);
  cancel.abort();
  await expect.poll(() => server.received("notifications/cancelled")).toHaveLength(1);
  const answer = async () => (await second.call("do", { ask: form("Who?") })).answer;
  expect((await answer()).message).toContain("can't tell which client");
  await first.sdk.close();
  await expect.poll(answer).toMatchObject({ action: "accept" });
});
