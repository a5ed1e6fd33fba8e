import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { eventually, isAlive, SECOND, supervise } from "./harness.ts";

const node = (code, ...args) => [process.execPath, "-e", code, ...args].map((word) => `"${word}"`).join(" ");
const READ = "fs.readFileSync(process.argv[1],'utf8')";
const printing = (file) => node(`console.log(${READ})`, file);

test.each([
  ["a file", (file) => ({ headers: { "x-api-key": `\${file:${file}}` } })],
  ["a command", (file) => ({ headers: { "x-api-key": `\${cmd:${printing(file)}}` } })],
  [
    "headersHelper",
    (file) => ({
      headers: { "X-Api-Key": "overridden" },
      headersHelper: node(`console.log(JSON.stringify(Object.fromEntries([['x-api-key',${READ}]])))`, file),
    }),
  ],
])("a call that gets a 401 is sent again with the new secret from %s, in its session", async (_, keys) => {
  const file = join(scratchFolder(), "key");
  let key = "first-value";
  writeFileSync(file, key);
  const intercept = (_message, response, { headers }) => headers["x-api-key"] !== key && response.writeHead(401).end();
  const { server, reaches, call } = await supervise(await scriptedHttp({ intercept }), keys(file));
  await reaches("ready");
  key = "second-value";
  writeFileSync(file, key);
  for (const outcome of await Promise.all([call("write"), call("write")])) expect(outcome).toHaveProperty("text");
  expect(server.status.epoch).toBe(1);
  expect(server.defaultPool.context.redact("first-value second-value")).toBe("[redacted] [redacted]");
});

test("every start reads envFile again, even one that was missing", async () => {
  const envFile = join(scratchFolder(), ".env");
  const entry = { command: process.execPath, args: ["-e", "process.exit(Number(process.env.CODE))"], envFile };
  const { server, reaches } = await supervise({ entry }, { maxFailures: 1 });
  await reaches({ state: "parked", cause: { kind: "config" } });
  for (const exitCode of [3, 4]) {
    writeFileSync(envFile, `CODE=${exitCode}`);
    expect(await server.restart()).toMatchObject({ cause: { exitCode } });
  }
});

test.each([
  ["console.log('half-a-secret');console.error('locked half-a-secret');process.exit(2)", /code 2: locked \[redacted]$/],
  ["console.log('x'.repeat(1e6))", /printed more than 64/],
  ["", /printed nothing/],
])("a command that fails is the cause: %s", async (code, message) => {
  const { reaches } = await supervise(scriptedStdio(), { env: { KEY: `\${cmd:${node(code || "0")}}` } });
  await reaches({ state: "parked", cause: { kind: "config", message: expect.stringMatching(message) } });
});

test("a command that hangs is ended", async () => {
  const file = join(scratchFolder(), "pid");
  const hangs = node("fs.writeFileSync(process.argv[1],String(process.pid));setInterval(Date,1e3)", file);
  const { clock, reaches } = await supervise(scriptedStdio(), { env: { KEY: `\${cmd:${hangs}}` } });
  await eventually(() => existsSync(file) && readFileSync(file, "utf8")).toBeTruthy();
  await clock.advance(30 * SECOND);
  await reaches({ cause: { message: expect.stringContaining("did not end within 30s") } });
  await eventually(() => isAlive(Number(readFileSync(file, "utf8")))).toBe(false);
});

test("a command that prints nothing is not called hung because its agent holds stdout", async () => {
  needsPosix("sessions");
  const file = join(scratchFolder(), "pids");
  const agent = "child_process.spawn('sleep',['60'],Object.fromEntries([['detached',true],['stdio','inherit']]))";
  const silent = node(`const a=${agent};a.unref();fs.writeFileSync(process.argv[1],[a.pid,process.pid].join())`, file);
  const { clock, reaches } = await supervise(scriptedStdio(), { env: { KEY: `\${cmd:${silent}}` } });
  await eventually(() => existsSync(file) && readFileSync(file, "utf8")).toBeTruthy();
  const [agentPid, commandPid] = readFileSync(file, "utf8").split(",").map(Number);
  onTestFinished(() => void process.kill(agentPid));
  // A process that has been reaped refuses a signal, and its exit is known by then.
  await vi.waitFor(() => expect(() => process.kill(commandPid, 0)).toThrow("ESRCH"), { timeout: 15 * SECOND });
  await clock.advance(30 * SECOND);
  await reaches({ cause: { message: expect.stringContaining("printed nothing") } });
});
