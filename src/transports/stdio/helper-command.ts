import type { ChildProcess } from "node:child_process";
import { setImmediate } from "node:timers/promises";
import { type Clock, within } from "../../base/clock.ts";
import type { Variables } from "./launch/program.ts";
import { codeOf, ON_WINDOWS, spawnTree } from "./launch/spawn.ts";
import { ProcessGroup } from "./terminate/process-group.ts";
import { windowsTree } from "./terminate/windows/tree.ts";

/** The wait after KILL is limited, because a process that is stuck in the kernel survives KILL. */
const REAP_WAIT_MS = 100;
/**
 * After the exit, a pipe stays open only if a process outside the group holds it, such as a vault's agent. That process
 * may be relaying the last output, and stdout is given longer since half of it would be a wrong result.
 */
const STDOUT_WAIT_MS = 1_000;
const STDERR_WAIT_MS = 50;

/** A short run of a program that is not a server. */
export interface HelperCommand {
  readonly command: string;
  readonly args: readonly string[];
  /** Set for a line of cmd.exe, which does not understand the quoting that an argument would get. */
  readonly windowsVerbatimArguments?: boolean;
  readonly env: Variables;
  readonly cwd: string | undefined;
  readonly limitMs: number;
  readonly signal?: AbortSignal;
  /** Receives the program's stdout, and returns true once it has read enough. */
  readonly read?: (text: string) => boolean;
  /** Written to the program's stdin, which is then closed. */
  readonly input?: string;
  /** Receives the program's stderr. */
  readonly readErrors?: (chunk: Buffer) => void;
  /** Told how the program has failed, as in "exited with code 1", or undefined if it has succeeded. */
  readonly ended?: (failure: string | undefined) => void;
}

/** Resolves once the program and its process group are gone, and its output has been read. Never rejects. */
export async function runHelper(helper: HelperCommand, clock: Clock): Promise<"over" | "timed-out"> {
  const child = start(helper);
  if (child?.pid === undefined) {
    // Node reports why in the next tick.
    await setImmediate();
    return "over";
  }
  child.once("exit", (code, signal) => {
    helper.ended?.(code === 0 ? undefined : signal ? `was ended by ${signal}` : `exited with code ${code}`);
  });
  // A program need not read its input.
  child.stdin?.on("error", () => {}).end(helper.input);
  child.stderr?.on("error", () => {}).on("data", (chunk: Buffer) => helper.readErrors?.(chunk));
  const group = ON_WINDOWS ? windowsTree(child, 0) : new ProcessGroup(child.pid, 0);
  // A background child of the program would hold its stdout open, so the group is killed.
  const exited = new Promise((resolve) => child.once("exit", resolve)).then(() => group.kill());
  let finish = () => {};
  const over = new Promise<"over">((resolve) => {
    finish = () => resolve("over");
  });
  child.once("close", finish);
  void outputRead(child, over, clock).then(finish);
  child.stdout?.setEncoding("utf8").on("error", finish);
  child.stdout?.on("data", (text: string) => helper.read?.(text) && finish());
  helper.signal?.addEventListener("abort", finish);
  const outcome = await within(clock, helper.limitMs, over);
  finish();
  helper.signal?.removeEventListener("abort", finish);
  group.kill();
  child.kill("SIGKILL");
  for (const stream of [child.stdin, child.stdout, child.stderr]) stream?.destroy();
  await within(clock, REAP_WAIT_MS, exited);
  child.unref();
  return outcome ?? "timed-out";
}

/** Resolves once the program has exited and its output has been read, even if its pipes stay open. `over` ends each wait. */
async function outputRead(child: ChildProcess, over: Promise<unknown>, clock: Clock): Promise<void> {
  const { stdout } = child;
  const closed = stdout && Promise.race([over, new Promise((resolve) => stdout.once("close", resolve))]);
  const printed = new Promise((resolve) => stdout?.once("data", resolve));
  const code = await Promise.race([over, new Promise((resolve) => child.once("exit", resolve))]);
  // A program that succeeds in silence may have left the printing to another process.
  if (closed && code === 0) await Promise.race([closed, printed]);
  if (closed) await within(clock, STDOUT_WAIT_MS, closed);
  await within(clock, STDERR_WAIT_MS, over);
  // A busy event loop runs late timers before it reads, so this allows one more read.
  await setImmediate();
}

function start(helper: HelperCommand): ChildProcess | undefined {
  const { command, args, windowsVerbatimArguments, env, cwd, input, read, readErrors, ended } = helper;
  const failed = (error: unknown) => ended?.(`could not be started (${codeOf(error)})`);
  try {
    // Without a terminal or an open stdin, the program can't wait for user input.
    const stdio = [input, read, readErrors].map((use) => (use === undefined ? "ignore" : "pipe"));
    const launch = { kind: "command", command, args, env, baseEnv: {}, cwd } as const;
    return spawnTree(launch, { stdio, windowsVerbatimArguments }).on("error", failed);
  } catch (error) {
    failed(error);
    return undefined;
  }
}
