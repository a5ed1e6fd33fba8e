import type { Command } from "commander";
import { oneLine } from "../../base/text.ts";
import type { ServerStatus } from "../../supervisor/status.ts";
import { examples } from "../help.ts";
import { type AskFlags, asJson, type Found, findServers, withAskFlags } from "../remote/find.ts";
import { age, nextAttempt, paintState } from "../view/explain.ts";
import { paint, print, printJson } from "../view/print.ts";
import { table } from "../view/table.ts";

const HEADINGS = ["NAME", "STATE", "FOR", "PID", "TOOLS", "RESTARTS", "UPKEEP", "NOTE"];
const NOTE_LENGTH = 70;

export function register(program: Command): void {
  withAskFlags(program.command("status").description("list the servers of every running upkeep"))
    .addHelpText("after", examples("status", "status --json", "status --url http://127.0.0.1:8737"))
    .action(status);
}

async function status(flags: AskFlags): Promise<void> {
  const servers = await findServers(flags);
  if (flags.json) printJson({ servers: servers.map(asJson) });
  else if (servers.length === 0) print("upkeep is running, with no servers.");
  else print(table([HEADINGS.map((heading) => paint("dim", heading)), ...servers.map(row)]));
}

function row({ status, upkeep }: Found): string[] {
  const numbers = [status.pid, status.catalog.tools, status.restarts].map((value) => oneLine(String(value ?? "-")));
  return [
    oneLine(status.name),
    paintState(status.state),
    age(status.since),
    ...numbers,
    oneLine(upkeep.label),
    note(status),
  ];
}

function note(status: ServerStatus): string {
  const { cause, state } = status;
  if (cause === undefined) return oneLine(status.catalog.problems[0] ?? "", NOTE_LENGTH);
  if (["ready", "idle", "stopped"].includes(state)) return paint("dim", `${oneLine(cause.kind)} ${age(cause.at)} ago`);
  // The file's path would crowd out the mistake, and a retry won't mend it.
  if (cause.kind === "config") return oneLine(cause.message.replace(/^.*?:\d+: mcpServers\.?/, ""), NOTE_LENGTH);
  const next = nextAttempt(status);
  return `${oneLine(cause.message, NOTE_LENGTH)}${next ? ` (retry ${next})` : ""}`;
}
