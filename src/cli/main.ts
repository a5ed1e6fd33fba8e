#!/usr/bin/env node

import { Command, CommanderError } from "commander";
import { printable } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { ConfigError } from "../config/error.ts";
import { StoreError } from "../store/store.ts";
import { CommandError, EXIT, Interrupted } from "./exit.ts";
import { examples } from "./help.ts";

type Module = { register(program: Command): void };

/** Only the command that runs is loaded. `--help` lists them in this order, which is the order of a new user's needs. */
const COMMANDS = new Map<string, () => Promise<Module>>([
  ["adopt", () => import("./commands/adopt.ts")],
  ["eject", () => import("./commands/eject.ts")],
  ["status", () => import("./commands/status.ts")],
  ["why", () => import("./commands/why.ts")],
  ["logs", () => import("./commands/logs.ts")],
  ["doctor", () => import("./commands/doctor.ts")],
  ["dashboard", () => import("./commands/dashboard.ts")],
  ["start", () => import("./commands/start.ts")],
  ["stop", () => import("./commands/stop.ts")],
  ["restart", () => import("./commands/restart.ts")],
  ["update", () => import("./commands/update.ts")],
  ["tools", () => import("./commands/tools.ts")],
  ["call", () => import("./commands/call.ts")],
  ["add", () => import("./commands/add.ts")],
  ["remove", () => import("./commands/remove.ts")],
  ["wrap", () => import("./commands/wrap.ts")],
  ["serve", () => import("./commands/serve.ts")],
  ["import", () => import("./commands/import.ts")],
  ["attach", () => import("./commands/attach.ts")],
  ["daemon", () => import("./commands/daemon.ts")],
  ["config", () => import("./commands/config.ts")],
  ["login", () => import("./commands/login.ts")],
  ["logout", () => import("./commands/logout.ts")],
  ["token", () => import("./commands/token.ts")],
  ["approve", () => import("./commands/approve.ts")],
]);

const program = new Command("upkeep")
  .description("Keeps MCP servers up, and says why when it can't.")
  .version(VERSION)
  .enablePositionalOptions()
  .exitOverride()
  .configureHelp({ subcommandTerm: (command) => command.name() })
  .showHelpAfterError("Add --help to see the options and examples.")
  // An unknown --flag=value may be a server's own, with a secret for a value.
  .configureOutput({ outputError: (text, write) => write(printable(text.replace(/('--[\w-]+)=.*'/s, "$1'"))) })
  .addHelpText(
    "after",
    examples("adopt", "status", "why NAME", "doctor", "wrap -- npx -y some-mcp-server", "serve --config mcp.json"),
  );

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  if (error instanceof Interrupted) return error.exitCode;
  if (error instanceof StoreError)
    return report(new CommandError(EXIT.failed, error.message, 'Check that it runs, and the config\'s "store".'));
  if (!(error instanceof CommandError || error instanceof ConfigError)) throw error;
  process.stderr.write(printable(`upkeep: ${error.message}.\n${error.hint}\n`));
  return error instanceof CommandError ? error.exitCode : EXIT.usage;
}

async function run(first: string | undefined): Promise<void> {
  if (first === undefined) return (await import("./overview.ts")).overview();
  const named = COMMANDS.get(first);
  for (const load of named ? [named] : COMMANDS.values()) (await load()).register(program);
  await program.parseAsync();
}

// A closed pipe, as in `upkeep logs NAME | head`, is not an error.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

try {
  await run(process.argv[2]);
} catch (error) {
  process.exitCode = report(error);
}
