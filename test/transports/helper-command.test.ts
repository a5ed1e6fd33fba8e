import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runHelper } from "../../src/transports/stdio/helper-command.ts";
import { eventually, isAlive, MINUTE, runUntil } from "../supervisor/harness.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

/** Runs `code` after it has started an agent in a session of its own, which inherits the outputs that `stdio` names. */
function withAgent(stdio: string[], code: string, agentCode = "") {
  needsPosix("sessions");
  const pidFile = join(scratchFolder(), "pid");
  const agentArgs = JSON.stringify(["-e", `${agentCode}; setTimeout(Date, ${MINUTE})`]);
  const options = JSON.stringify({ detached: true, stdio: ["pipe", ...stdio] });
  const script = `const agent = child_process.spawn(process.execPath, ${agentArgs}, ${options});
    agent.unref();
    fs.writeFileSync(process.argv[1], String(agent.pid));
    ${code}`;
  onTestFinished(() => {
    const pid = Number(readFileSync(pidFile, "utf8"));
    if (isAlive(pid)) process.kill(pid);
  });
  const clock = new VirtualClock();
  const seen = { output: "", errors: "", ending: "running" };
  const outcome = runHelper(
    {
      command: process.execPath,
      args: ["-e", script, pidFile],
      env: {},
      cwd: undefined,
      limitMs: MINUTE,
      read(text) {
        seen.output += text;
        return false;
      },
      readErrors: (chunk) => Object.assign(seen, { errors: seen.errors + chunk }),
      ended: (failure) => Object.assign(seen, { ending: failure ?? "succeeded" }),
    },
    clock,
  );
  const exited = () => eventually(() => seen.ending).not.toBe("running");
  return {
    clock,
    seen,
    outcome,
    exited,
    signalAgent: () => process.kill(Number(readFileSync(pidFile, "utf8")), "SIGUSR2"),
  };
}

test.for([
  ["ignore", "inherit"],
  ["inherit", "ignore"],
  ["inherit", "inherit"],
])("a command is over once it has exited, though its agent has stdout %s and stderr %s", async (stdio) => {
  for (const [code, expected] of [
    ["console.log('x'.repeat(60_000))", { ending: "succeeded", output: `${"x".repeat(60_000)}\n` }],
    ["console.error('locked'); process.exitCode = 2", { ending: "exited with code 2", errors: "locked\n" }],
  ] as const) {
    const { clock, seen, outcome, exited } = withAgent(stdio, code);
    await exited();
    expect(await runUntil(clock, outcome)).toBe("over");
    expect(seen).toMatchObject(expected);
    expect(clock.pendingTimers).toBe(0);
  }
});

test("a command that leaves the printing to its agent is waited for", async () => {
  const prints = "process.on('SIGUSR2', () => console.log('late')); console.error('listening')";
  const { clock, seen, outcome, exited, signalAgent } = withAgent(["inherit", "inherit"], "", prints);
  await exited();
  await eventually(() => seen.errors).toBe("listening\n");
  await clock.advance(MINUTE / 2);
  signalAgent();
  await eventually(() => seen.output).toBe("late\n");
  expect(await runUntil(clock, outcome)).toBe("over");
});
