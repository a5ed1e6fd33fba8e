import type { Command } from "commander";
import { formatDuration, oneLine } from "../../base/text.ts";
import { ConfigError } from "../../config/error.ts";
import { loginObstacle } from "../../config/login-obstacle.ts";
import { PERIOD } from "../../config/units.ts";
import { withoutCredentials } from "../../supervisor/calls/labels.ts";
import { CommandError, EXIT } from "../exit.ts";
import { amountFlag } from "../flags.ts";
import { examples } from "../help.ts";
import { audited } from "../local/audit.ts";
import { findTarget, runInterruptibly, type TargetFlags, withTargetFlags } from "../login/target.ts";
import { terminalPrompt } from "../login/terminal.ts";
import { print } from "../view/print.ts";

interface Flags extends TargetFlags {
  readonly browser: boolean;
  readonly device?: boolean;
  readonly timeout: number;
}

const TIMEOUT_MS = 600_000;

export function register(program: Command): void {
  withTargetFlags(
    program.command("login").description("log in to a remote server, for every upkeep process that uses it"),
  )
    .option("--no-browser", "only print the login URL, and read the redirect URL from stdin")
    .option("--device", "enter a short code on another device")
    .addOption(amountFlag("--timeout <time>", "the limit for the whole login", PERIOD).default(TIMEOUT_MS, "10m"))
    .addHelpText("after", examples("login docs", "login https://example.com/mcp", "login docs --no-browser"))
    .action(login);
}

async function login(server: string, flags: Flags): Promise<void> {
  const target = await findTarget(server, flags);
  const { label, context } = target;
  const obstacle = loginObstacle(context.launch);
  if (obstacle) throw new ConfigError(`${label} ${obstacle.why}`, obstacle.hint);
  const { logIn } = await import("../../auth/oauth/login.ts");
  const logInOrGiveUp = (stop: AbortController) => {
    const message = `The login was not finished within ${formatDuration(flags.timeout)}`;
    const giveUp = () => stop.abort(new CommandError(EXIT.failed, message, "Try again, or raise --timeout."));
    const timer = context.clock.after(flags.timeout, giveUp);
    const options = { prompt: terminalPrompt(flags.browser), device: flags.device ?? false, signal: stop.signal };
    return logIn(context, options).finally(() => timer.cancel());
  };
  const work = () => runInterruptibly(target, logInOrGiveUp);
  const tokens = await audited(flags, work, () => ({ action: "login", server: withoutCredentials(label) }));
  const scopes = tokens?.scope ? `, with the scopes: ${tokens.scope}` : "";
  print(oneLine(context.redact(`Logged in to ${label}${scopes}`), 1_000));
}
