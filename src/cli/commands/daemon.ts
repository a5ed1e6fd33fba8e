import type { Command } from "commander";
import { systemClock, within } from "../../base/clock.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { PERIOD } from "../../config/units.ts";
import { connectToDaemon } from "../../daemon/connect.ts";
import { type Claim, liveClaim } from "../../daemon/election/claims.ts";
import { DaemonLock } from "../../daemon/election/lock.ts";
import { daemonLogFile, daemonLogStream } from "../../daemon/log.ts";
import { Daemon } from "../../daemon/server/daemon.ts";
import { stopDaemon } from "../../daemon/stop.ts";
import { readLine, type Status } from "../../daemon/wire.ts";
import { freshId } from "../../host/control/records.ts";
import { openLog } from "../../host/logs/logger.ts";
import { faultOf } from "../../lifecycle/cause.ts";
import { errorCode, upkeepHome } from "../../store/home.ts";
import { CommandError, EXIT } from "../exit.ts";
import { amountFlag } from "../flags.ts";
import { examples } from "../help.ts";
import { runUntilStopped } from "../run.ts";
import { print, printJson } from "../view/print.ts";

const IDLE_TIMEOUT_MS = 30 * 60_000;
const STATUS_LIMIT_MS = 5_000;

export function register(program: Command): void {
  const daemon = program
    .command("daemon")
    .description("show or stop the background upkeep process that `attach` starts")
    .addHelpText("after", examples("daemon status", "daemon stop"));
  daemon
    .command("status")
    .description("show whether it is running, and for how many clients")
    .option("--json", "print JSON")
    .action(status);
  daemon.command("stop").description("stop it and its servers, once running calls finish").action(stop);
  daemon
    .command("run", { hidden: true })
    .option("--id <id>", "identifies this process on its command line")
    .addOption(amountFlag("--idle-timeout <time>", "how long it stays with no client", PERIOD).default(IDLE_TIMEOUT_MS))
    .action(run);
}

async function status({ json }: { json?: boolean }): Promise<void> {
  const home = upkeepHome(process.env);
  const claim = await liveClaim(home).catch(unusable(home));
  if (!claim) {
    throw new CommandError(EXIT.noUpkeep, `No daemon is running under ${home}`, "`upkeep attach` starts one.");
  }
  const answer = await askStatus(claim);
  if (json) printJson(answer);
  else print(await describe(answer));
  if (answer.problem) process.exitCode = EXIT.failed;
}

async function askStatus(claim: Claim): Promise<Status> {
  const { socket } = connectToDaemon(claim, { ask: "status" }, systemClock);
  const answer = await within(systemClock, STATUS_LIMIT_MS, readLine<Status>(socket));
  socket.destroy();
  if (answer) return answer;
  const hint = "If it has frozen, `upkeep daemon stop` ends it.";
  throw new CommandError(EXIT.noUpkeep, `The daemon (pid ${claim.pid}) did not answer`, hint);
}

async function describe({ state, pid, version, since, clients, servers, config, log, problem }: Status) {
  // The daemon itself runs from this module, and has no use for the Unicode data that a table loads.
  const { table } = await import("../view/table.ts");
  const uptime = formatDuration(Math.max(systemClock.date() - Date.parse(since), 0));
  const facts = { state, pid, version, uptime, clients, servers, config, log, problem: problem?.message };
  const rows = Object.entries({ ...facts, hint: problem?.hint }).filter(([, value]) => value !== undefined);
  return table(rows.map(([name, value]) => [name, oneLine(String(value), 1_000)]));
}

async function stop(): Promise<void> {
  const home = upkeepHome(process.env);
  const claim = await liveClaim(home).catch(unusable(home));
  if (!claim) return print("No daemon is running.");
  await stopDaemon(claim, systemClock).catch((error) => {
    const { message, hint = `Its log is ${daemonLogFile(home)}` } = faultOf(error);
    throw new CommandError(EXIT.failed, message, hint);
  });
  print(`Stopped the daemon (pid ${claim.pid}). An attached client starts a new one with its next call.`);
}

/** The one line on stdout tells the `attach` that started this process that a daemon is running. */
async function run({ id = freshId(), idleTimeout }: { id?: string; idleTimeout: number }): Promise<void> {
  const { env } = process;
  const home = upkeepHome(env);
  const lock = new DaemonLock(home, systemClock);
  let claim: Claim | undefined;
  try {
    claim = await lock.runForElection(id).catch(unusable(home));
  } finally {
    if (!claim) await lock.close();
  }
  const won = claim;
  if (!won) return void process.stdout.write("A daemon is running already.\n");
  const logger = openLog(daemonLogStream(home), { logFormat: "pretty", logLevel: "info", plain: true });
  process.on("uncaughtExceptionMonitor", (error) => logger.error("The daemon crashed", { error: error.stack }));
  await runUntilStopped(logger, () => {
    const entryVariables = async (server: string, folder: string) =>
      (await import("../../adopt/import/attached.ts")).entryVariables(home, server, folder);
    const daemon = new Daemon(lock, won, { home, env, idleTimeout, entryVariables, clock: systemClock, logger });
    process.stdout.write(`The daemon is running. Its log is ${daemonLogFile(home)}\n`);
    return { finished: daemon.finished, reload: () => daemon.reload(), close: () => daemon.close() };
  });
}

const unusable = (home: string) => (error: unknown) => {
  const hint = "Point UPKEEP_HOME at a local folder that you can write to.";
  throw new CommandError(EXIT.failed, `${home} can't hold the daemon's files (${errorCode(error)})`, hint);
};
