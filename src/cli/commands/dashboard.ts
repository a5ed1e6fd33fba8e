import { fileURLToPath } from "node:url";
import { type Command, Option } from "commander";
import type { SignInLink } from "../../admin/dashboard/shapes.ts";
import { ensureAdminToken } from "../../auth/admin-token.ts";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { oneLine } from "../../base/text.ts";
import { PERIOD } from "../../config/units.ts";
import { dashboardLink, stopDashboard } from "../../daemon/dashboard/control.ts";
import { rememberedPort } from "../../daemon/dashboard/port.ts";
import { liveClaim } from "../../daemon/election/claims.ts";
import { freshId, liveRecords } from "../../host/control/records.ts";
import { FaultError, faultOf } from "../../lifecycle/cause.ts";
import { decode } from "../../protocol/json.ts";
import { errorCode, upkeepHome } from "../../store/home.ts";
import { CommandError, EXIT } from "../exit.ts";
import { amountFlag } from "../flags.ts";
import { examples } from "../help.ts";
import { browserCommand, launchBrowser } from "../login/browser.ts";
import { callApiRaw, IDLE_TIMEOUT_MS, type UpkeepProcess } from "../remote/client.ts";
import { localUpkeep, noneRunning, type RemoteFlags, upkeepAt, withRemoteFlags } from "../remote/find.ts";
import { runUntilStopped } from "../run.ts";
import { print, printJson, printNote, warn } from "../view/print.ts";

interface Flags extends RemoteFlags {
  readonly open: boolean;
  readonly stop?: boolean;
}

/** A link, what its page shows, and the process that serves it. */
type Link = SignInLink & Pick<UpkeepProcess, "label" | "identity">;

const SCRIPT = fileURLToPath(new URL("../main.js", import.meta.url));
/** It is longer than a link lasts, so no link leads to a closed port. */
const UNUSED_MS = 15 * 60_000;

export function register(program: Command): void {
  withRemoteFlags(program.command("dashboard").description("open the dashboard of every upkeep process, signed in"))
    .usage("[options]")
    .option("--no-open", "only print the link")
    .addOption(new Option("--stop", "end the background process that serves the page").conflicts(["pid", "url"]))
    .addHelpText("after", examples("dashboard", "dashboard --no-open", "dashboard --pid 4242", "dashboard --stop"))
    .action(dashboard)
    .command("run", { hidden: true })
    .option("--id <id>", "identifies this process on its command line")
    .addOption(amountFlag("--idle-timeout <time>", "how long it stays with no page open", PERIOD).default(UNUSED_MS))
    .action(run);
}

async function dashboard(flags: Flags): Promise<void> {
  const home = upkeepHome(process.env);
  if (flags.stop) return stop(home, flags).catch(failed(home));
  const named = await namedProcess(home, flags);
  const { url, expiresAt, label, identity } = named ? await linkOf(named) : await linkOfMachine(home);
  if (flags.json) return printJson({ url, expiresAt, upkeep: identity });

  const command = flags.open ? browserCommand(new URL(url), process.env, process.platform) : undefined;
  printNote(
    `${command ? "Opening" : "Open"} the dashboard of ${oneLine(label)}. The link works once, for ten minutes.`,
  );
  print(url);
  if (command) launchBrowser(command, () => warn("The browser did not open. Open the link yourself."));
}

async function namedProcess(home: string, { url, pid }: Flags): Promise<UpkeepProcess | undefined> {
  if (url !== undefined) return upkeepAt(url, home);
  if (pid === undefined) return undefined;
  const record = (await liveRecords(home)).find((each) => each.pid === pid);
  if (!record) throw noneRunning(home, pid);
  return localUpkeep(record);
}

async function linkOf(upkeep: UpkeepProcess): Promise<Link> {
  const { label, identity, prefix } = upkeep;
  const query = { method: "POST", path: "/dashboard/links", idleTimeoutMs: IDLE_TIMEOUT_MS.read } as const;
  const link = decode(await callApiRaw(upkeep, query)) as SignInLink;
  const own = new URL(link.url);
  // A process behind a proxy may not know its public host name or path, so the link is rebuilt from `--url`.
  const url = "url" in identity ? new URL(`${identity.url}${prefix}/${own.hash}`) : own;
  return { url: url.href, expiresAt: link.expiresAt, label, identity };
}

async function linkOfMachine(home: string): Promise<Link> {
  const { env } = process;
  // A problem with the token is reported here, with its own hint, and not by a process in the background.
  await ensureAdminToken(home, env);
  const usualPort = await rememberedPort(home);
  const { pid, ...link } = await dashboardLink({ home, script: SCRIPT, env, clock: systemClock }).catch(failed(home));
  if (usualPort !== 0 && usualPort !== Number(new URL(link.url).port))
    warn(`Another program has port ${usualPort}, so the dashboard has moved. Close its old tabs.`);
  return { ...link, label: "every upkeep process", identity: { command: "dashboard", pid } };
}

async function stop(home: string, { json }: Flags): Promise<void> {
  const claim = await liveClaim(home, "dashboard");
  if (claim) await stopDashboard(claim, systemClock);
  if (json) printJson({ stopped: claim !== undefined, pid: claim?.pid });
  else print(claim ? `Stopped the dashboard (pid ${claim.pid}). No server was stopped.` : "No dashboard is running.");
}

/** The one line on stdout tells the command that started this process that a dashboard is running. */
async function run({ id = freshId(), idleTimeout }: { id?: string; idleTimeout: number }): Promise<void> {
  const home = upkeepHome(process.env);
  const { DashboardProcess } = await import("../../daemon/dashboard/process.ts");
  const token = (await ensureAdminToken(home, process.env)).value;
  const service = new DashboardProcess({ home, id, token, idleTimeout, clock: systemClock });
  await runUntilStopped(silentLogger, async () => {
    const hasWon = await service.start().catch((error) => service.close().then(() => failed(home)(error)));
    print(hasWon ? "The dashboard is running." : "A dashboard is running already.");
    return service;
  });
}

const failed = (home: string) => (error: Error) => {
  if (error instanceof FaultError) throw new CommandError(EXIT.failed, error.message, faultOf(error).hint ?? "");
  const hint = `Check that you can write to ${home}. \`upkeep dashboard --pid PID\` shows one process without it.`;
  throw new CommandError(EXIT.failed, `The dashboard's process failed (${errorCode(error) ?? error.message})`, hint);
};
