// Real processes that deadlock, block and stop. test/simulation/silence.test.ts has the rules and their timing.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { eventually, isAlive, readyStdio, SECOND, supervise } from "./harness.ts";

const onLinux = test.runIf(process.platform === "linux");

test.each([false, true])("a cancelled write that blocks (spinning: %s) finishes beside the successor", async (spin) => {
  const { server, clock, call, begins } = await readyStdio();
  const { pid } = server.status;
  const until = join(scratchFolder(), "released");
  const write = call("busy", { tag: "w", until, spin });
  await begins("w");
  write.cancel();
  const next = call("pid");
  await clock.advance(20 * SECOND);
  expect(await next).toEqual({ text: String(server.status.pid) });
  expect(server.status).toMatchObject({ epoch: 2, cause: { kind: "unresponsive" } });
  expect(isAlive(pid)).toBe(true);
  writeFileSync(until, "");
  await eventually(() => isAlive(pid)).toBe(false);
});

onLinux("a server that is stopped behind its launcher is replaced, under a call too", async () => {
  const peer = scriptedStdio();
  const { command, args } = peer.entry;
  const entry = { command: "sh", args: ["-c", '"$@"; exit', "sh", command, ...args] };
  const { server, clock, call, begins, reaches } = await supervise({ ...peer, entry });
  await reaches("ready");
  const write = call("write", { tag: "w", hang: true });
  await begins("w");
  const [pid] = peer.pids();
  process.kill(pid, "SIGSTOP");
  await eventually(() => readFileSync(`/proc/${pid}/stat`, "utf8")).toMatch(/\) T /);
  await clock.advance(7.5 * SECOND);
  expect(await write).toMatchObject({ failure: { delivery: "unknown", cause: { kind: "unresponsive" } } });
  expect(server.status.cause.message).toContain("stopped");
});
