// One run of a server's `onIncident` command.
import { dirname } from "node:path";
import { redactor } from "../base/redact.ts";
import { formatDuration, oneLine } from "../base/text.ts";
import { wholeEnvironment } from "../config/variables/environment.ts";
import { secretsOfVariables } from "../config/variables/secrets.ts";
import type { Runtime } from "../supervisor/runtime.ts";
import type { Server } from "../supervisor/server/server.ts";
import { runHelper } from "../transports/stdio/helper-command.ts";
import { StderrLog } from "../transports/stdio/stderr.ts";
import type { Incident } from "./shapes.ts";

const TIME_LIMIT_MS = 10_000;
/** Stderr past this many bytes is read and dropped. */
const MAX_STDERR = 64 * 1024;

/** What the command reads. `skipped` counts the openings and closings before this one for which it was not run. */
export type IncidentReport = Incident & { readonly skipped: number };

/** Resolves once the command and its process group are gone. A failure is logged, and never thrown. */
export async function runIncidentCommand(
  server: Server,
  report: IncidentReport,
  { clock, logger, secrets = [] }: Runtime,
  signal: AbortSignal,
): Promise<void> {
  const { name, spec, settings } = server;
  const [command, ...args] = settings.onIncident ?? [];
  if (command === undefined) return;
  const env = wholeEnvironment(process.env);
  const redact = redactor([...spec.secrets, ...secrets, ...secretsOfVariables(env)]);
  const stderr = new StderrLog(redact, () => {});
  let stderrSize = 0;
  let ending: string | undefined = "was ended, because upkeep is stopping";
  const outcome = await runHelper(
    {
      command,
      args,
      env,
      cwd: spec.file && dirname(spec.file),
      limitMs: TIME_LIMIT_MS,
      signal,
      input: `${JSON.stringify(report)}\n`,
      readErrors(chunk) {
        if (stderrSize < MAX_STDERR) stderr.push(chunk);
        stderrSize += chunk.length;
      },
      ended(failure) {
        if (!signal.aborted) ending = failure;
      },
    },
    clock,
  );
  if (outcome === "timed-out") ending = `did not end within ${formatDuration(TIME_LIMIT_MS)}`;
  if (ending === undefined) return;
  const output = stderr.tail();
  logger.warn(oneLine(redact(`The onIncident command "${command}" ${ending}${output && `: ${output.slice(-200)}`}`)), {
    server: name,
    incident: report.id,
  });
}
