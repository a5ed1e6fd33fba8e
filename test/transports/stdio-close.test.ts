import { expect, onTestFinished, test, vi } from "vitest";
import { writeNotification } from "../../src/protocol/message.ts";
import { needsPosix } from "../support/posix.ts";
import { found, frozenClock, isAlive, open, shell, stateOf } from "./stdio-harness.ts";

test("a graceful close delivers waiting posts but no requests, and needs no timer", async () => {
  const server = open({}, { clock: frozenClock });
  const id = server.send("write", { stderr: "ran\n" });
  void server.transport.post(writeNotification("cancelled"));
  const closing = server.transport.close(true);
  expect(server.transport.close(false)).toBe(closing);
  await closing;
  expect(server.stderr).toEqual(["notified cancelled", "EOF"]);
  expect(server.transport.abandon(id)).toBe(false);
  expect(stateOf(server.pid)).toBe("");
  expect(server.endings).toEqual([]);
});

test("after a fault, TERM comes without a wait", async () => {
  const server = open({}, { clock: frozenClock });
  await server.call("linger");
  await server.transport.close(false);
  expect(server.stderr).toContain("TERM");
});

test("a process and a helper that ignore everything are killed", async () => {
  const server = open({}, { closeTimeout: 500 });
  const helper = await server.call("helper", { stubborn: true });
  await server.call("linger", { stubborn: true });
  await found(() => server.stderr[0]);
  await server.transport.close(true);
  await expect.poll(() => [server.pid, Number(helper.pid)].filter(isAlive)).toEqual([]);
});

test("a helper is ended as soon as its server has left", async () => {
  const server = open();
  const helper = await server.call("helper");
  await server.transport.close(true);
  expect(isAlive(Number(helper.pid))).toBe(false);
});

test.for([true, false])("a stopped process is not waited out (graceful: %s)", async (graceful) => {
  needsPosix("signals");
  const server = open({}, { clock: frozenClock });
  await server.call(graceful ? "echo" : "linger");
  process.kill(server.pid, "SIGSTOP");
  await expect.poll(() => stateOf(server.pid)).toBe("T");
  await server.transport.close(graceful);
  expect(stateOf(server.pid)).toBe("");
});

test("a helper that left the group and holds the pipes does not hold up the close", async () => {
  const server = open({}, { clock: frozenClock, keepDetached: true });
  const helper = await server.call("helper", { detached: true });
  onTestFinished(() => void process.kill(Number(helper.pid), "SIGKILL"));
  await server.transport.close(true);
  expect(server.stderr).toContain("EOF");
});

test.runIf(process.platform === "linux")("a zombie that nobody reaps is not waited for", async () => {
  // The zombie stays in the group, while its parent leaves it and never reaps.
  const server = open(shell(`(sleep 60 & exec setsid sh -c "echo \\$\\$ $! >&2; exec sleep 60") & exec sleep 60`));
  const [parent, zombie] = (await found(() => server.stderr[0])).split(" ");
  onTestFinished(() => void process.kill(Number(parent), "SIGKILL"));
  await expect.poll(() => stateOf(Number(parent))).toBe("S");
  await server.transport.close(false);
  expect(stateOf(Number(zombie))).toBe("Z");
});

test("once a group has gone, its id is not signalled, since the system may have reused it", async () => {
  const server = open(shell("exit 1"));
  await server.ended();
  const kill = vi.spyOn(process, "kill");
  onTestFinished(() => kill.mockRestore());
  await server.transport.close(true);
  // On macOS, a run of `ps` may be ending meanwhile.
  expect(kill.mock.calls.filter(([pid]) => Math.abs(pid) === server.pid)).toEqual([]);
});
