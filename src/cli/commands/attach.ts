import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { systemRuntime } from "../../app/runtime.ts";
import type { Logger } from "../../base/logger.ts";
import { oneLine } from "../../base/text.ts";
import { createAttachFleet } from "../../daemon/client/attach.ts";
import { Gateway } from "../../gateway/gateway.ts";
import { type LogOptions, openLog } from "../../host/logs/logger.ts";
import { serveStdio } from "../../host/stdio.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";
import { withLogFlags } from "../flags.ts";
import { examples } from "../help.ts";
import { runUntilStopped } from "../run.ts";
import { deferOptimizing } from "../tuning.ts";

interface Flags extends LogOptions {
  readonly folder?: string;
}

const SCRIPT = fileURLToPath(new URL("../main.js", import.meta.url));

export function register(program: Command): void {
  const command = program
    .command("attach")
    .description(
      "serve a configured server on stdin and stdout, from one background upkeep process that all clients share",
    )
    .argument("[name]", "the server, under its own tool names (default: every server, as SERVER__TOOL)")
    .option("--folder <path>", "the client's project (default: the working folder)")
    .addHelpText("after", examples("attach memory", "attach files --folder ~/code/site", "attach"));
  withLogFlags(command).action(attach);
}

async function attach(name: string | undefined, flags: Flags): Promise<void> {
  deferOptimizing();
  const logger = openLog(process.stderr, flags);
  const runtime = systemRuntime({ logger });
  const { env } = process;
  const target = { server: name, folder: folderOf(flags), home: upkeepHome(env), script: SCRIPT, env, logger };
  const onUnusedVariables = unusedVariableWarner(logger, ownConfigFile(target.home));
  const { fleet, server } = createAttachFleet({ ...target, onUnusedVariables, clock: runtime.clock }, runtime);
  // This fleet only forwards to the daemon, so it gets no control socket, history or log files of its own.
  await runUntilStopped(logger, () => {
    const gateway = new Gateway(fleet);
    const client = serveStdio(gateway, server.name);
    return {
      finished: client.finished,
      async close() {
        await fleet.close();
        gateway.close();
        client.close();
      },
    };
  });
}

/** Warns once of each variable, however often `attach` reconnects. */
function unusedVariableWarner(logger: Logger, config: string): (names: readonly string[]) => void {
  const warned = new Set<string>();
  return (names) => {
    for (const name of names.filter((each) => !warned.has(each))) {
      warned.add(name);
      const shown = oneLine(name, 100);
      logger.warn(`${shown} is set on this client's entry, but does not reach the server`, {
        hint: `Add "${shown}": "\${${shown}}" to the server's "env" in ${config}.`,
      });
    }
  };
}

/** An editor window without a folder leaves the placeholder empty, or does not expand it. */
function folderOf({ folder = "" }: Flags): string {
  return resolve(/^\$\{\w+\}$/.test(folder) ? "" : folder);
}
