import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { redactor } from "../../src/base/redact.ts";
import { Body } from "../../src/protocol/body.ts";
import { writeNotification } from "../../src/protocol/message.ts";
import { MAX_POSTS, MAX_POSTS_SIZE } from "../../src/transports/stdio/outbox.ts";
import { needsPosix } from "../support/posix.ts";
import { found, frozenClock, isAlive, open, shell } from "./stdio-harness.ts";

const folder = realpathSync(mkdtempSync(join(tmpdir(), "upkeep-stdio-")));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name: string, content: string, mode: number): string {
  writeFileSync(join(folder, name), content, { mode });
  return join(folder, name);
}

const reply = (id: number, result = "{}") => `{"jsonrpc":"2.0","id":${id},"result":${result}}`;

describe("starting", () => {
  test("the process gets its folder, and its own variables over the inherited ones", async () => {
    const { env, cwd } = await open({ cwd: folder, baseEnv: { A: "base", B: "base" }, env: { B: "own" } }).call(
      "about",
    );
    expect(cwd).toBe(folder);
    expect(env).toMatchObject({ A: "base", B: "own" });
    // On Windows, Node always passes PATH on.
    if (process.platform !== "win32") expect(env).not.toHaveProperty("PATH");
  });

  test.for([
    [{ command: "absent", env: { PATH: "/here:/there" } }, "ENOENT", /"absent" was not found.*\/here:\/there/],
    [{ command: "./absent", cwd: folder }, "ENOENT", /looked for .*upkeep-stdio-.*absent/],
    [{ command: "npx.cmd" }, "ENOENT", /written for Windows/],
    [{ command: "npx -y server" }, "ENOENT", /arguments in "args"/],
    [{ command: file("orphan", "#!/absent/python\n", 0o755) }, "ENOENT", /interpreter was not found/],
    [{ command: file("plain", "", 0o644) }, "EACCES", /chmod/],
    [{ cwd: join(folder, "absent") }, "ENOENT", /working directory .* does not exist/],
    [{ cwd: join(folder, "plain") }, "ENOTDIR", /is not a folder/],
    [{ env: { KEY: "a\0b" } }, "ERR_INVALID_ARG_VALUE", /NUL/],
    [{ command: "/hunter2/server" }, "ENOENT", /^(?!.*hunter2).*redacted/],
  ] as const)("%j is explained, later, with every request unsent", async ([launch, code, explanation]) => {
    needsPosix("a POSIX shell");
    const server = open({ baseEnv: { SHELL: "/absent" }, ...launch }, { redact: redactor(["hunter2"]) });
    const ids = [server.send("echo"), server.send("echo")];
    expect(server.endings).toEqual([]);
    const { fault, unsent } = await server.ended();
    expect(fault).toMatchObject({ kind: "spawn-failed", code });
    expect(`${fault.message} ${fault.hint}`).toMatch(explanation);
    expect(unsent).toEqual(ids);
    expect(server.transport.pid).toBeUndefined();
  });
});

describe("the end", () => {
  test("a kill is reported and cleaned up without any timer", async () => {
    needsPosix("signals");
    const server = open({}, { clock: frozenClock });
    await server.call("write", { stderr: "last words" });
    process.kill(server.pid, "SIGKILL");
    expect((await server.ended()).fault).toEqual({
      kind: "exited",
      exitCode: null,
      signal: "SIGKILL",
      stderr: "last words",
      message: "The process was killed by SIGKILL",
    });
    await server.transport.close(false);
    expect(server.endings).toHaveLength(1);
    expect(server.stderr).toEqual(["last words"]);
  });

  test("an exit is noticed while a helper holds the pipes, after all that was written", async () => {
    const server = open();
    await server.call("helper");
    server.send("write", { stdout: `${reply(9)}\n`, times: 3_000, exit: 3 });
    expect(await server.ended()).toMatchObject({
      fault: { kind: "exited", exitCode: 3, signal: null, message: "The process exited with code 3" },
      unsent: [],
      messagesBefore: 3_001,
    });
  });

  test("a last answer needs no line break", async () => {
    const server = open();
    server.send("write", { stdout: reply(1), exit: 0 });
    expect((await server.ended()).messagesBefore).toBe(1);
  });

  test("an answer cut short by an exit has the exit as its cause", async () => {
    const server = open();
    server.send("write", { stdout: reply(1).slice(0, -2), exit: 1 });
    expect((await server.ended()).fault.kind).toBe("exited");
    expect(server.failures.size).toBe(0);
  });

  test("a live process that closes stdout has ended", async () => {
    needsPosix("a Node that can close its stdout");
    const server = open();
    server.send("close", { fd: 1 });
    expect((await server.ended()).fault).toMatchObject({ kind: "stream-closed", code: "EOF" });
  });

  test("a live process that closes stdin has ended, and the request whose write failed is unsent", async () => {
    const server = open(shell("exec <&-; echo deaf >&2; exec sleep 60"));
    await found(() => server.stderr[0]);
    const id = server.send("echo");
    expect(await server.ended()).toMatchObject({
      fault: { kind: "stream-closed", code: "EPIPE", stderr: "deaf" },
      unsent: [id],
    });
  });

  test("a process that closes stderr lives on", async () => {
    const server = open();
    await server.call("close", { fd: 2 });
    expect(await server.call("echo", { still: "here" })).toEqual({ still: "here" });
    expect(server.endings).toEqual([]);
  });

  test("a request just after a kill is unsent, and one after the end fails as not sent", async () => {
    const server = open(shell("exec sleep 60"));
    process.kill(server.pid, "SIGKILL");
    // This blocks, so the transport can't have seen the exit yet.
    for (let tries = 0; tries < 1_000 && isAlive(server.pid); tries++);
    const id = server.send("echo");
    expect(await server.ended()).toMatchObject({ fault: { kind: "exited" }, unsent: [id] });
    const late = server.send("echo");
    expect(server.failures.size).toBe(0);
    expect(await found(() => server.failures.get(late))).toMatchObject({ delivery: "not-sent" });
    expect(await server.transport.post(writeNotification("late"))).toMatchObject({ kind: "exited" });
  });
});

describe("writing", () => {
  const bulk = { text: "é".repeat(2 ** 19) };

  test("a request can be withdrawn until it is written", async () => {
    const server = open();
    const [withdrawn, kept] = [server.send("echo"), server.send("echo")];
    expect(server.transport.abandon(withdrawn)).toBe(false);
    await server.answer(kept);
    expect(server.transport.abandon(kept)).toBe(true);
    expect(server.messages).toHaveLength(1);
  });

  test("large messages pass backpressure whole and in order", async () => {
    const server = open();
    const ids = [server.send("echo", bulk), server.send("echo"), server.send("echo", bulk)];
    expect(await Promise.all(ids.map(server.answer))).toEqual([bulk, {}, bulk]);
    expect(server.messages).toMatchObject(ids.map((id) => ({ id: String(id) })));
  });

  test("what waits behind a partly written request is unsent, and that request is not", async () => {
    const server = open(shell("head -c 1 >/dev/null; echo stalled >&2; exec sleep 60"));
    server.send("echo", { text: bulk.text.repeat(8) });
    await found(() => server.stderr[0]);
    const waiting = [server.send("echo"), server.send("echo")];
    await new Promise(setImmediate);
    process.kill(server.pid, "SIGKILL");
    expect((await server.ended()).unsent).toEqual(waiting);
  });

  test.for([
    ["number", writeNotification("small"), MAX_POSTS],
    ["size", writeNotification("large", Body.of(bulk)), MAX_POSTS_SIZE / 2 ** 20],
  ] as const)("waiting posts are capped in %s", async ([, json, room]) => {
    const { transport } = open(shell("exec wc -c"));
    const faults = await Promise.all(Array.from({ length: room + 1 }, () => transport.post(json)));
    expect(faults.findIndex(Boolean)).toBe(room);
    expect(faults[room]).toMatchObject({ kind: "overloaded" });
    await expect.poll(() => transport.post(json)).toBeUndefined();
  });
});

describe("reading", () => {
  test("noise is shown, redacted and cut, and the messages in it are found", async () => {
    const server = open({}, { redact: redactor(["hunter2"]) });
    const long = `${"x".repeat(4_092)}hunter2${"y".repeat(200_000)}`;
    await server.call("write", {
      stdout: `key hunter2\r\n\r\n{"level":1}\nwait...${reply(9, '{"a":"\xff"}')}\r\n${long}\n`,
    });
    expect(server.noise).toEqual(["key [redacted]", '{"level":1}', "wait...", `${"x".repeat(4_092)}[re…`]);
    expect(await server.answer(9)).toEqual({ a: "\ufffd" });
  });

  const large = `"${"x".repeat(200_000)}"`;
  test.for([
    ["too-large", reply(9, large), /maxMessageSize \(1KB\)/],
    ["too-large", `{"result":${large},"jsonrpc":"2.0","id":9}`, /maxMessageSize \(1KB\)/],
    ["protocol", reply(9, '{"a":NaN}'), /not well-formed/],
  ] as const)("an unreadable answer fails only its call, as %s", async ([kind, line, message]) => {
    const server = open({}, { maxMessageSize: 1_024 });
    await server.call("write", { stdout: `${line}\n` });
    expect([...server.failures]).toMatchObject([
      [9, { delivery: "unknown", fault: { kind, message: expect.stringMatching(message) } }],
    ]);
    expect(server.endings).toEqual([]);
  });

  test("megabytes of stderr hold nothing up", async () => {
    const server = open();
    await server.call("write", { stderr: `${"x".repeat(99)}\n`, times: 40_000 });
    await expect.poll(() => server.stderr.length).toBe(40_000);
    expect(server.transport.stderrTail()).toBe(`${"x".repeat(99)}\n`.repeat(41).slice(-4_096, -1));
    server.transport.clearStderrTail();
    expect(server.transport.stderrTail()).toBe("");
  });
});
