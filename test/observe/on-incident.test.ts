import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { runIncidentCommand } from "../../src/history/incident-command.ts";
import { IncidentNotifier } from "../../src/history/notifier.ts";
import { supervise } from "../../src/index.ts";
import { eventually, isAlive, MINUTE, runUntil, SECOND } from "../supervisor/harness.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { startUpkeep } from "../support/upkeep.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const SECRET = "hunter2-hunter2";
const node = (script, ...args) => [process.execPath, "-e", script, ...args];
const linesOf = (file) => (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1).map(JSON.parse) : []);
const APPEND = "fs.appendFileSync(process.argv[1], fs.readFileSync(0))";

function runtime() {
  const warnings = [];
  return { clock: new VirtualClock(), logger: { warn: (message) => warnings.push(message) }, warnings };
}

describe("when it runs", () => {
  function notifier({ hangs = false } = {}) {
    const [context, told] = [runtime(), []];
    const run = (_server, { id, outcome, skipped }, _runtime, signal) => {
      told.push(`${id} ${outcome} ${skipped}`);
      return new Promise((resolve) => (hangs ? signal.addEventListener("abort", resolve) : resolve()));
    };
    const subject = new IncidentNotifier(context, run);
    const serverNamed = (name) => ({ name, settings: { onIncident: ["notify"] } });
    const one = serverNamed("one");
    const change = async (id, outcome, server = one) => {
      subject.changed(server, { id, outcome });
      await context.clock.advance(1);
    };
    return { ...context, subject, told, change, serverNamed };
  }

  test("a server that flaps is told of four times a minute, and then of how it ended and what was skipped", async () => {
    const { change, told, clock, warnings } = notifier();
    for (let flap = 0; flap < 10; flap++)
      for (const outcome of ["open", "open", "recovered"]) await change("a", outcome);
    expect(told).toEqual(["a open 0", "a recovered 0", "a open 0", "a recovered 0"]);
    await clock.advance(2 * MINUTE);
    expect(told.slice(4)).toEqual(["a recovered 15"]);
    expect(warnings).toEqual([expect.stringContaining("15 skipped")]);
    expect(clock.pendingTimers).toBe(0);
  });

  test("an incident that was told as open is told as closed, and a stop does not wait for the rate", async () => {
    const { change, told, subject } = notifier();
    await change("a", "open");
    await change("a", "recovered");
    for (const id of ["b", "c", "d", "e"]) {
      await change(id, "open");
      if (id !== "b") await change(id, "recovered");
    }
    await subject.close();
    expect(told.slice(3)).toEqual(["c open 0", "c recovered 3", "e recovered 0"]);
  });

  test("four run at once, and one that hangs holds up neither the last closing nor the stop", async () => {
    const { change, told, subject, clock, serverNamed } = notifier({ hangs: true });
    const servers = ["a", "b", "c", "d", "e"].map(serverNamed);
    for (const server of servers) await change(server.name, "open", server);
    expect(told).toHaveLength(4);
    await change("a", "stopped", servers[0]);
    await runUntil(clock, subject.close());
    expect(told).toContain("a stopped 0");
    expect(clock.pendingTimers).toBe(0);
  });
});

describe("the command", () => {
  function run(onIncident) {
    const context = runtime();
    const server = { name: "one", spec: { secrets: [SECRET] }, settings: { onIncident } };
    return { ...context, done: runIncidentCommand(server, { id: "a" }, context, new AbortController().signal) };
  }

  test.for([
    [["no-such-program"], "could not be started (ENOENT)"],
    [["a\0b"], "could not be started"],
    [node(`console.error("bad ${SECRET}"); process.exit(3)`), "exited with code 3: bad [redacted]"],
  ])("is logged if it fails: %j", async ([onIncident, message]) => {
    const { done, warnings } = run(onIncident);
    await done;
    expect(warnings).toEqual([expect.stringContaining(message)]);
  });

  test.skipIf(process.platform === "win32")("is ended at its time limit, with what it has started", async () => {
    const file = join(scratchFolder(), "pid");
    const { done, clock, warnings } = run(["sh", "-c", 'sleep 60 & echo $$ >"$0"; wait', file]);
    await eventually(() => linesOf(file)).toHaveLength(1);
    await clock.advance(10 * SECOND);
    await done;
    expect(warnings).toEqual([expect.stringContaining("did not end within 10s")]);
    expect(isAlive(linesOf(file)[0])).toBe(false);
  });

  test("is read in each of its forms, with placeholders, even in a broken entry", () => {
    const read = (entry) => readEntry("s", { command: "x", ...entry }, { env: { TOKEN: SECRET }, folder: "/" });
    const words = ["notify", `\${TOKEN}`];
    for (const entry of [{ onIncident: words }, { onIncident: { command: "notify", args: [words[1]] }, command: "" }])
      expect(read(entry)).toMatchObject({ settings: { onIncident: ["notify", SECRET] }, secrets: [SECRET] });
    expect(read({ onIncident: 7 }).launch.message).toMatch(/onIncident must be a program and its arguments/);
    expect(read({ healthCheck: { interval: "1s" } }).launch.message).toMatch(/healthCheck must be .*"tool"/);
  });
});

test("under serve, a failing server shows in status, why and metrics, and the command hears both ends", async () => {
  needsPosix("signals");
  const [file, peer] = [join(scratchFolder(), "told"), await scriptedHttp({ refuse: ["tools/call"] })];
  const upkeep = await startUpkeep({
    defaults: { onIncident: node(APPEND, file) },
    mcpServers: { s: { ...peer.entry, healthCheck: { tool: "read" } } },
  });
  await expect
    .poll(() => linesOf(file))
    .toMatchObject([{ server: "s", outcome: "open", cause: { kind: "unhealthy" } }]);
  const [status, why] = await Promise.all([upkeep.cli("status"), upkeep.cli("why", "s")]);
  expect(status.stdout).toMatch(/ready .*failing for .*: The health check "read"/);
  expect(why.stdout).toMatch(/is ready, but failing for.*Cause +The health check.*upkeep call s read.*still open/s);
  const metrics = await fetch(`${upkeep.url}/metrics`, { headers: upkeep.headers });
  expect(await metrics.text()).toContain('upkeep_server_failing{server="s"} 1');
  upkeep.child.kill("SIGTERM");
  await upkeep.exited;
  expect(linesOf(file)).toMatchObject([{}, { outcome: "stopped", skipped: 0 }]);
});

test("the library runs the command too, and its close waits for that", async () => {
  const file = join(scratchFolder(), "told");
  const server = supervise({ command: "", onIncident: node(APPEND, file) });
  await expect(server.ready()).rejects.toThrow();
  await server.close();
  expect(linesOf(file)).toMatchObject([{ outcome: "open", cause: { kind: "config" } }, { outcome: "stopped" }]);
});
