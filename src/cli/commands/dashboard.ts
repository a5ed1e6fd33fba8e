import type { Command } from "commander";
import type { SignInLink } from "../../admin/dashboard/shapes.ts";
import { oneLine } from "../../base/text.ts";
import { type ControlRecord, liveRecords } from "../../host/control/records.ts";
import { decode } from "../../protocol/json.ts";
import { upkeepHome } from "../../store/home.ts";
import { examples } from "../help.ts";
import { browserCommand, launchBrowser } from "../login/browser.ts";
import { callApiRaw, IDLE_TIMEOUT_MS, type UpkeepProcess } from "../remote/client.ts";
import { localUpkeep, noneRunning, type RemoteFlags, upkeepAt, withRemoteFlags } from "../remote/find.ts";
import { print, printJson, printNote, warn } from "../view/print.ts";

interface Flags extends RemoteFlags {
  readonly open: boolean;
}

/** These commands run a whole fleet. Any other command may run only one server. */
const PREFERRED = ["serve", "daemon"];

export function register(program: Command): void {
  withRemoteFlags(program.command("dashboard").description("open the dashboard, with a link that signs the browser in"))
    .option("--no-open", "only print the link")
    .addHelpText("after", examples("dashboard", "dashboard --no-open", "dashboard --pid 4242"))
    .action(dashboard);
}

async function dashboard(flags: Flags): Promise<void> {
  const upkeep = await choose(flags);
  const query = { method: "POST", path: "/dashboard/links", idleTimeoutMs: IDLE_TIMEOUT_MS.read } as const;
  const link = decode(await callApiRaw(upkeep, query)) as SignInLink;
  const url = addressOf(upkeep, link);
  if (flags.json) return printJson({ url, expiresAt: link.expiresAt, upkeep: upkeep.identity });

  const command = flags.open ? browserCommand(url, process.env, process.platform) : undefined;
  printNote(
    `${command ? "Opening" : "Open"} the dashboard of ${oneLine(upkeep.label)}. The link works once, for ten minutes.`,
  );
  print(url.href);
  if (command) launchBrowser(command, () => warn("The browser did not open. Open the link yourself."));
}

async function choose({ url, pid, json }: Flags): Promise<UpkeepProcess> {
  const home = upkeepHome(process.env);
  if (url !== undefined) return upkeepAt(url, home);
  const rank = ({ command }: ControlRecord) =>
    PREFERRED.includes(command) ? PREFERRED.indexOf(command) : PREFERRED.length;
  const [chosen, ...others] = (await liveRecords(home))
    .filter((record) => pid === undefined || record.pid === pid)
    .sort((a, b) => rank(a) - rank(b))
    .map(localUpkeep);
  if (!chosen) throw noneRunning(home, pid);
  if (others.length > 0 && !json) {
    printNote(`Also running: ${oneLine(others.map(({ label }) => label).join(", "))}. Choose one with --pid.`);
  }
  return chosen;
}

/** A process behind a proxy may not know its public host name or path, so the link is rebuilt from `--url`. */
function addressOf({ identity, prefix }: UpkeepProcess, link: SignInLink): URL {
  const own = new URL(link.url);
  return "url" in identity ? new URL(`${identity.url}${prefix}/${own.hash}`) : own;
}
