import { mkdirSync, readdirSync, renameSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { silentLogger } from "../../src/base/logger.ts";
import { ANONYMOUS_RATE } from "../../src/history/audit/anonymous.ts";
import { FULL_FILE_BYTES, KEPT_BYTES } from "../../src/history/audit/file.ts";
import { AuditLog, MAX_PENDING_LENGTH } from "../../src/history/audit/log.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { linesIn } from "./support.ts";

function open(folder = scratchFolder()) {
  const file = join(folder, "audit.jsonl");
  const logged = [];
  const note = (message) => logged.push(message);
  const log = new AuditLog(file, { clock: systemClock, logger: { ...silentLogger, warn: note, error: note } });
  onTestFinished(() => log.close());
  const write = (...actions) => {
    for (const action of actions) log.record({ caller: "ci", action, outcome: "ok" });
    return log.close();
  };
  return { folder, file, log, logged, write };
}

const actionsIn = (file) => linesIn(file).map(({ action }) => action);

test("a file that is moved away is made anew, and is private", async (context) => {
  needsPosix(context);
  const { file, write } = open();
  await write("before");
  renameSync(file, `${file}.1`);
  await write("after");
  expect([actionsIn(`${file}.1`), actionsIn(file)]).toEqual([["before"], ["after"]]);
  expect([`${file}.1`, file].map((each) => statSync(each).mode & 0o777)).toEqual([0o600, 0o600]);
});

test("writers that share a full file rotate it without losing a line, and delete only their own oldest files", async () => {
  const first = open();
  const { folder, file } = first;
  const writers = [first, open(folder), open(folder)];
  const [oldest, older, foreign] = ["20200101T000000000Z-a", "20210101T000000000Z-a", "1"].map(
    (end) => `${file}.${end}`,
  );
  for (const each of [oldest, older, foreign]) writeFileSync(each, "");
  truncateSync(older, KEPT_BYTES);
  writeFileSync(file, `${JSON.stringify({ action: "old", padding: "x".repeat(FULL_FILE_BYTES) })}\n`);
  await Promise.all(writers.map(({ write }, index) => write(`new ${index}`)));
  await first.write("last");

  const files = readdirSync(folder).map((name) => join(folder, name));
  expect([oldest, older, foreign].map((each) => files.includes(each))).toEqual([false, true, true]);
  const actions = files.filter((each) => each !== older).flatMap(actionsIn);
  expect(actions.sort()).toEqual(["last", "new 0", "new 1", "new 2", "old"]);
  expect(actionsIn(file)).not.toContain("old");
});

test("lines that can't be written are counted and logged once, and writing resumes", async () => {
  const { folder, file, log, logged, write } = open();
  rmSync(folder, { recursive: true });
  await write("a", "b");
  await write("c");
  expect(log.status).toMatchObject({ lost: 3, problem: "ENOENT" });
  mkdirSync(folder);
  await write("d");
  expect([actionsIn(file), log.status]).toEqual([["d"], { target: file, lost: 3 }]);
  expect(logged).toEqual([expect.stringContaining("can't be written"), expect.stringContaining("so far: 3")]);
});

test("lines past the buffer's limit are counted", async () => {
  const { file, log, write } = open();
  const action = "x".repeat(256);
  const count = MAX_PENDING_LENGTH / action.length;
  await write(...Array(count).fill(action));
  expect(log.status.lost).toBeGreaterThan(0);
  expect(linesIn(file).length + log.status.lost).toBe(count);
});

test("a flood of requests with no token is counted in a few lines, and costs no caller a line", async () => {
  const { file, log, write } = open();
  const flood = ANONYMOUS_RATE.requests * 3;
  for (let sent = 0; sent < flood; sent++) log.record({ action: "POST /mcp", outcome: "refused" });
  await write("real");
  const anonymous = linesIn(file).filter(({ caller }) => caller === null);
  expect(anonymous.length).toBeLessThan(ANONYMOUS_RATE.requests * 1.1);
  expect(anonymous.reduce((sum, { count = 1 }) => sum + count, 0)).toBe(flood);
  expect(actionsIn(file)).toContain("real");
});
