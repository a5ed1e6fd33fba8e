// Runs the commands from which an entry takes its secrets. This module is loaded lazily.
import { basename } from "node:path";
import type { Clock } from "../../base/clock.ts";
import { redactor } from "../../base/redact.ts";
import { formatDuration, formatSize } from "../../base/text.ts";
import { formatPath } from "../../config/error.ts";
import type { CommandLaunch, ServerSpec } from "../../config/settings.ts";
import type { SecretCommand } from "../../config/variables/commands.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { runHelper } from "./helper-command.ts";
import { findProgram } from "./launch/prepare.ts";
import { environmentOf } from "./launch/program.ts";
import { ON_WINDOWS } from "./launch/spawn.ts";
import { THIS_SYSTEM } from "./system.ts";

/** A keychain may wait for a person to unlock it. */
const COMMAND_LIMIT_MS = 30_000;
/** The limit that Claude Code gives a `headersHelper`. */
const HELPER_LIMIT_MS = 10_000;
const MAX_OUTPUT = 65_536;
const MAX_COMMANDS = 32;
const HINT = "Run it in a terminal to see why. It must print the secret and exit, without reading from a terminal.";

export interface SecretOptions {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** The limit for all commands together. */
  readonly limitMs: number;
  /** Told of each output at once, since a later failure may quote it. */
  learn(secrets: readonly string[]): void;
}

/** Runs an entry's commands in turn, and resolves to the entry with their outputs. Throws a `FaultError`. */
export async function runSecretCommands(given: ServerSpec, options: SecretOptions): Promise<ServerSpec> {
  const deadline = options.clock.now() + options.limitMs;
  const outputs = new Map<string, string>();
  let spec = given;
  for (let command = spec.commands?.[0]; command && given.readAgain; command = spec.commands?.[0]) {
    if (outputs.size >= MAX_COMMANDS) throw failure(command, `is one of more than ${MAX_COMMANDS}`);
    const output = await run(command, { ...options, limitMs: deadline - options.clock.now() });
    options.learn([output]);
    spec = given.readAgain(outputs.set(command.id, output));
  }
  return spec;
}

async function run(command: SecretCommand, { clock, signal, limitMs: leftMs }: SecretOptions): Promise<string> {
  const limitMs = Math.min(leftMs, typeof command.run === "string" ? HELPER_LIMIT_MS : COMMAND_LIMIT_MS);
  const { launch, failedSearch } = await findProgram(launchOf(command), { clock }, signal);
  if (failedSearch) throw failure(command, "was not found", "Install it, or give its absolute path.");
  if (signal.aborted) throw failure(command, "was given up");
  let output = "";
  let errors = "";
  let problem: string | undefined = "was given up";
  const outcome = await runHelper(
    {
      ...launch,
      env: environmentOf(launch, THIS_SYSTEM),
      windowsVerbatimArguments: typeof command.run === "string",
      limitMs,
      signal,
      read(text) {
        output += text;
        return output.length > MAX_OUTPUT;
      },
      readErrors(chunk) {
        if (errors.length < MAX_OUTPUT) errors += chunk;
      },
      ended(how) {
        problem = how;
      },
    },
    clock,
  );
  if (output.length > MAX_OUTPUT) throw failure(command, `printed more than ${formatSize(MAX_OUTPUT)}`);
  // A command that has succeeded in silence is waited for only because another process holds its stdout.
  if (outcome === "timed-out" && problem !== undefined) problem = `did not end within ${formatDuration(limitMs)}`;
  if (problem === undefined && output.trim() !== "") return output.trim();
  const lastLine = redactor([output.trim()])(errors, "unfinished").trim().split("\n").at(-1);
  throw failure(command, `${problem ?? "printed nothing"}${lastLine ? `: ${lastLine}` : ""}`);
}

function launchOf({ run, env, cwd }: SecretCommand): CommandLaunch {
  const launch = { kind: "command", env: {}, baseEnv: env, cwd } as const;
  if (typeof run !== "string") return { ...launch, command: run[0] ?? "", args: run.slice(1) };
  if (!ON_WINDOWS) return { ...launch, command: "/bin/sh", args: ["-c", run] };
  return { ...launch, command: process.env.ComSpec ?? "cmd.exe", args: ["/d", "/s", "/c", `"${run}"`] };
}

/** Only the program is named, since its arguments may be secret. */
function failure({ path, run }: SecretCommand, what: string, hint = HINT): FaultError {
  const program = typeof run === "string" ? "" : ` ${basename(run[0] ?? "")}`;
  return new FaultError({ kind: "config", message: `The command${program} in ${formatPath(path)} ${what}`, hint });
}
