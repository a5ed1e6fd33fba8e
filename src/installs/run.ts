import { within } from "../base/clock.ts";
import { formatDuration } from "../base/text.ts";
import { FaultError } from "../lifecycle/cause.ts";
import { overlaid, type Variables } from "../transports/stdio/launch/program.ts";
import { ON_WINDOWS, spawnServer } from "../transports/stdio/launch/spawn.ts";
import { spawnFault } from "../transports/stdio/launch/spawn-fault.ts";
import { StderrLog } from "../transports/stdio/stderr.ts";
import { THIS_SYSTEM } from "../transports/stdio/system.ts";
import { ProcessGroup } from "../transports/stdio/terminate/process-group.ts";
import { graceOf, ProcessTreeKiller } from "../transports/stdio/terminate/tree-killer.ts";
import { windowsTree } from "../transports/stdio/terminate/windows/tree.ts";
import type { Job } from "./installer.ts";

/** For a command that only reads settings, one that asks the registry a question, and one that installs. */
export const LIMITS_MS = { local: 30_000, query: 60_000, install: 900_000 };
/** What an installer leaves half done is thrown away, so it needs little time to end. */
const CLOSE_MS = 1_000;
const PIPES_WAIT_MS = 250;
const MAX_STDOUT_LENGTH = 2 ** 22;

export interface Command {
  readonly words: readonly string[];
  readonly env?: Variables;
  readonly limitMs: number;
}

/** Resolves to the command's stdout, once it and all that it started are gone. The guardian covers it like a server. */
export async function run(job: Job, { words: [command = "", ...args], env = {}, limitMs }: Command): Promise<string> {
  const { clock, redact, signal, request } = job;
  signal.throwIfAborted();
  const launch = { ...job.launch, command, args, env: overlaid(job.launch.env, env, THIS_SYSTEM) };
  let finish: (error?: unknown) => void = () => {};
  const finished = new Promise<unknown>((resolve) => {
    finish = resolve;
  });
  const child = spawnServer(launch, finish);
  if (!child) throw new FaultError(spawnFault(launch, await finished, redact));

  const grace = graceOf(CLOSE_MS);
  const tree = ON_WINDOWS ? windowsTree(child, grace) : new ProcessGroup(child.pid, grace);
  const killer = new ProcessTreeKiller(child, tree, clock);
  const errors = new StderrLog(redact, (line) => job.onOutput?.(line));
  const closed = new Promise((resolve) => child.once("close", resolve));
  const streams = [child.stdin, child.stdout, child.stderr];
  let stdout = "";
  for (const stream of streams) stream.on("error", () => {});
  child.stdin.end();
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    if (stdout.length < MAX_STDOUT_LENGTH) stdout += text;
  });
  child.stderr.on("data", (chunk: Buffer) => errors.push(chunk));
  child.once("exit", () => finish("exited"));

  signal.addEventListener("abort", finish);
  const isLate = (await within(clock, limitMs, finished)) === undefined;
  signal.removeEventListener("abort", finish);
  await killer.run(false, CLOSE_MS);
  await within(clock, PIPES_WAIT_MS, closed);
  for (const stream of streams) stream.destroy();
  child.unref();
  errors.flush();

  signal.throwIfAborted();
  const { exitCode, signalCode } = child;
  if (exitCode === 0 && !isLate) return stdout;
  const stderr = errors.tail();
  if (isLate) {
    const message = `${request.installer} did not finish within ${formatDuration(limitMs)}`;
    throw new FaultError({ kind: "unresponsive", misses: 0, stderr, message });
  }
  const message = `${request.installer} ${signalCode ? `was killed by ${signalCode}` : `exited with code ${exitCode}`}`;
  throw new FaultError({ kind: "exited", exitCode, signal: signalCode, stderr, message });
}
