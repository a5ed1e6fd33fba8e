import { PassThrough, Writable } from "node:stream";
import { expect, test } from "vitest";
import { openLog } from "../../src/host/logs/logger.ts";

test("a JSON line names its level, and lesser levels are left out", async () => {
  const stream = new PassThrough();
  const logger = await openLog(stream, { logFormat: "json", logLevel: "info" });
  logger.debug("hidden");
  logger.warn("exited", { server: "a" });
  expect(JSON.parse(stream.read())).toMatchObject({ level: "warn", msg: "exited", server: "a" });
});

test("a server's text can't steer the terminal or forge a line", async () => {
  const stream = new PassThrough();
  const logger = await openLog(stream, { logFormat: "pretty", logLevel: "info" });
  logger.warn("\x1b[2Jone\r\ntwo", { server: "\x1b[31ma" });
  expect(String(stream.read())).toMatch(/^[\d:]{8} warn {2}a: one\n +two\n$/);
});

test("a log that nobody reads stops growing", async () => {
  const stuck = new Writable({ write() {} });
  const logger = await openLog(stuck, { logFormat: "pretty", logLevel: "info" });
  for (let line = 0; line < 40; line++) logger.info("x".repeat(100_000));
  expect(stuck.writableLength).toBeLessThan(1_200_000);
});
