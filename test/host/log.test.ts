import { PassThrough, Writable } from "node:stream";
import { WriteStream } from "node:tty";
import { afterEach, expect, test, vi } from "vitest";
import { openLog } from "../../src/host/logs/logger.ts";

test("a JSON line names its level, and lesser levels are left out", () => {
  const stream = new PassThrough();
  const logger = openLog(stream, { logFormat: "json", logLevel: "info" });
  logger.debug("hidden");
  logger.warn("exited", { server: "a" });
  const line = String(stream.read());
  expect(JSON.parse(line)).toMatchObject({ level: "warn", msg: "exited", server: "a" });
  expect(line).toMatch(/^\{"level":"warn","time":"\d{4}-[\d-]+T[\d:.]+Z","server":"a","msg":"exited"\}\n$/);
});

test("a server's text can't steer the terminal or forge a line", () => {
  const stream = new PassThrough();
  const logger = openLog(stream, { logFormat: "pretty", logLevel: "info" });
  logger.warn("\x1b[2Jone\r\ntwo", { server: "\x1b[31ma" });
  expect(String(stream.read())).toMatch(/^[\d:]{8} warn {2}a: one\n +two\n$/);
});

test("a log that nobody reads stops growing", () => {
  const stuck = new Writable({ write() {} });
  const logger = openLog(stuck, { logFormat: "pretty", logLevel: "info" });
  for (let line = 0; line < 40; line++) logger.info("x".repeat(100_000));
  expect(stuck.writableLength).toBeLessThan(1_200_000);
});

afterEach(() => void vi.unstubAllEnvs());

test.each([
  [{}, false, false, false],
  [{}, true, false, true],
  [{ FORCE_COLOR: "1" }, false, false, true],
  [{ FORCE_COLOR: "1" }, false, true, false],
  [{ FORCE_COLOR: "0" }, true, false, false],
  [{ NO_COLOR: "1" }, true, false, false],
  [{ TERM: "dumb" }, true, false, false],
])("with %j, isTTY %s and plain %s, colour is %s", (env, isTTY, plain, expected) => {
  for (const name of ["FORCE_COLOR", "NO_COLOR", "NODE_DISABLE_COLORS", "CI"]) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries({ TERM: "xterm-256color", ...env })) vi.stubEnv(name, value);
  const stream = Object.assign(new PassThrough(), { isTTY, getColorDepth: WriteStream.prototype.getColorDepth });
  const logger = openLog(stream, { logFormat: "pretty", logLevel: "info", plain });
  logger.warn("exited");
  expect(String(stream.read()).includes("\x1b[33mwarn")).toBe(expected);
});
