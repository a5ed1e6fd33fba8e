import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { needsPosix } from "../../support/posix.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { fixture, found, isAlive, open, program, shell } from "../stdio-harness.ts";

const SERVER = fixture("parent-server.mjs");
const DIRECT = { args: [SERVER] };
const RUN = `"${process.execPath}" "${SERVER}"`;

/** Ends the processes when the test does. */
function owned(line: unknown): number[] {
  const pids = String(line).split(/[ ,]/).map(Number);
  onTestFinished(() => {
    for (const pid of pids.filter(isAlive)) process.kill(pid, "SIGKILL");
  });
  return pids;
}

async function start(launch: object = DIRECT, options = {}) {
  needsPosix("process groups");
  const server = open(launch, { closeTimeout: 10_000, ...options });
  const ownPid = Number((await server.call("nothing")).pid);
  const have = async (method: string, params = {}) => owned((await server.call(method, params)).pids);
  return { ...server, ownPid, have };
}

/** Has the server start a process and die in one call. Resolves to whether the process outlives the clean-up. */
async function survivesCrashInCall(method: string): Promise<boolean> {
  const server = await start();
  server.send(method, { crash: true });
  await server.ended();
  await server.transport.close(false);
  return owned(server.stderr[0]).some(isAlive);
}

test("a stop ends the server's own processes before it resolves, and spares what the server let go", async () => {
  const server = await start(DIRECT, { closeTimeout: 1_500 });
  const own = [...(await server.have("browser")), ...(await server.have("driver"))];
  const letGo = [...(await server.have("editor")), ...(await server.have("agent"))];
  await server.transport.close(true);
  expect([...own, ...letGo].filter(isAlive)).toEqual(letGo);
});

test("keepDetached spares them all, and leaves the environment unmarked", async () => {
  const server = await start(shell(`echo "marker=$UPKEEP_RUN_ID" >&2; exec ${RUN}`), { keepDetached: true });
  const child = await server.have("child");
  await server.transport.close(true);
  expect(child.filter(isAlive)).toEqual(child);
  expect(server.stderr[0]).toBe("marker=");
});

// Elsewhere, a process is known only after a listing that comes up to a second later.
describe.runIf(process.platform === "linux")("at once", () => {
  test.for([
    ["alone", DIRECT],
    ["behind a launcher that exits with it", shell(`${RUN}; exit`)],
    ["behind a launcher that lives on", shell(`${RUN}; exec sleep 60 >&-`)],
  ] as const)("a server that is killed %s loses its own processes, and no others", async ([, launch]) => {
    const [server, other] = await Promise.all([start(launch), start()]);
    const spared = [...(await other.have("child")), ...(await server.have("agent"))];
    const own = [...(await server.have("driver")), ...(await server.have("child"))];
    process.kill(server.ownPid, "SIGKILL");
    await server.ended();
    await server.transport.close(false);
    expect([...own, ...spared].filter(isAlive)).toEqual(spared);
  });

  test("what a slow launcher lets go is spared, though the server is killed right after its next answer", async () => {
    const server = await start();
    const [launcher, letGo] = await server.have("driver");
    // After half a second, a child would be ended if its parent died together with the server.
    await sleep(700);
    await server.call("nothing");
    process.kill(launcher, "SIGKILL");
    await expect.poll(() => isAlive(launcher), { interval: 5 }).toBe(false);
    // The descendants are checked at most once a millisecond.
    await sleep(5);
    await server.call("nothing");
    process.kill(server.ownPid, "SIGKILL");
    await server.ended();
    await server.transport.close(false);
    expect(isAlive(letGo)).toBe(true);
  });

  test("the user's browser survives under an xdg-open that is still the server's child", async () => {
    const server = await start();
    const opener = program(join(scratchFolder(), "xdg-open"), "sleep 60 & echo $!; wait");
    const browser = await server.have("opener", { program: opener });
    await server.transport.close(false);
    expect(browser.filter(isAlive)).toEqual(browser);
  });

  test("a child that the server starts as it dies is ended", async () => {
    // If any process on the machine comes and goes in those milliseconds, the child can't be proved the server's.
    await expect.poll(() => survivesCrashInCall("child")).toBe(false);
  });

  test.for(["editor", "agent"])("an %s that the server lets go as it dies is spared", async (method) => {
    expect(await survivesCrashInCall(method)).toBe(true);
  });

  test.for(["alone", "with the server"])("when upkeep is killed %s, the guardian keeps the same rule", async (how) => {
    const script = `echo $$ >&2; exec ${RUN} nothing editor agent driver browser`;
    const host = spawn(process.execPath, [fixture("raw-host.mjs"), script]);
    onTestFinished(() => void host.kill("SIGKILL"));
    const lines: string[] = [];
    createInterface({ input: host.stdout }).on("line", (line) => lines.push(line));
    await found(() => lines[4]);
    const [server, editor, agent, ...own] = lines.flatMap(owned);
    // A request makes the host read the processes, as the answer to a call would.
    host.stdin.write("ask 0\n");
    await found(() => lines[5]);
    if (how !== "alone") process.kill(server, "SIGKILL");
    host.kill("SIGKILL");
    await expect.poll(() => own.filter(isAlive)).toEqual([]);
    expect([editor, agent].filter(isAlive)).toHaveLength(2);
  });
});

test.for(["end", "die"])("with ps, as on macOS, the same rule holds when upkeep comes to %s", async (how) => {
  needsPosix("ps");
  const host = spawn(process.execPath, [fixture("ps-host.mjs"), how, SERVER, "editor", "driver", "browser"]);
  onTestFinished(() => void host.kill("SIGKILL"));
  const lines: string[] = [];
  createInterface({ input: host.stderr }).on("line", (line) => lines.push(line));
  const exit = once(host, "exit");
  await found(() => lines[2]);
  const [editor, ...own] = lines.flatMap(owned);
  expect(await exit).toEqual(how === "end" ? [0, null] : [null, "SIGKILL"]);
  await expect.poll(() => own.filter(isAlive)).toEqual([]);
  expect(isAlive(editor)).toBe(true);
});
