import { constants } from "node:os";
import type { Command } from "commander";
import { systemStore } from "../../app/runtime.ts";
import type { OAuthContext } from "../../auth/oauth/context.ts";
import { systemClock } from "../../base/clock.ts";
import { learningRedactor } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import { ConfigError } from "../../config/error.ts";
import type { Launch, PerCaller, ServerSpec } from "../../config/settings.ts";
import { hasStandIn } from "../../config/variables/caller.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { hintFor } from "../../lifecycle/messages.ts";
import { CommandError, EXIT, Interrupted } from "../exit.ts";
import { type ConfigFlags, configPath, findConfig, findStoreUrl, withConfigFlag } from "../local/config.ts";
import { noSuchServer } from "../suggest.ts";
import { givenUrlFlag, looksLikeUrl, readUrlFlags, type UrlFlags, withUrlFlags } from "../url-flags.ts";

export type TargetFlags = ConfigFlags & UrlFlags;

/** The server that `login` or `logout` is about. */
export interface Target {
  /** The server's name or URL, with secrets masked. */
  readonly label: string;
  readonly context: OAuthContext;
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export const withTargetFlags = (command: Command): Command =>
  withUrlFlags(withConfigFlag(command.argument("<server>", "a name in the config, or a URL")));

export async function findTarget(word: string, flags: TargetFlags): Promise<Target> {
  const { launch, secrets } = looksLikeUrl(word) ? readUrlFlags(word, flags) : await findEntry(word, flags);
  const { redact, learn } = learningRedactor(secrets);
  const label = oneLine(redact(word));
  if (launch.kind === "broken") throw new ConfigError(redact(launch.message), launch.hint);
  if (launch.kind === "command") {
    throw new ConfigError(`${label} is a command, and only a URL has a login`, 'Give it its keys under "env".');
  }
  return {
    label,
    context: { launch, store: systemStore(await findStoreUrl(flags)), clock: systemClock, redact, learn },
  };
}

async function findEntry(name: string, flags: TargetFlags): Promise<ServerSpec> {
  const urlFlag = givenUrlFlag(flags);
  if (urlFlag) throw new ConfigError(`${urlFlag} is for a URL`, "For a named server, set it in the config.");
  const config = await findConfig(flags);
  if (!config) {
    const hint = "Name the server's config with --config FILE, or give its URL.";
    throw new CommandError(EXIT.noServer, `There is no config at ${configPath(flags)}`, hint);
  }
  const names = config.servers.map((spec) => spec.name);
  const found = config.servers[names.indexOf(name)];
  if (!found) throw noSuchServer(name, names);
  if (found.perCaller) return { ...found, launch: sharedLaunch(name, found.perCaller) };
  return found.commands && found.launch.kind === "url" ? withSecrets(found) : found;
}

/** A login is one for all callers, so it is made without the headers that hold their own values. */
function sharedLaunch(name: string, { shown }: PerCaller): Launch {
  if (shown.kind !== "url") return shown;
  if (shown.oauth === false || hasStandIn(shown.url) || hasStandIn(shown.headers.authorization ?? "")) {
    const hint = 'For one login beside those values, set "oauth": true, and keep them out of "url" and Authorization.';
    throw new ConfigError(`"${oneLine(name)}" takes each caller's own values, and has no login`, hint);
  }
  return {
    ...shown,
    headers: Object.fromEntries(Object.entries(shown.headers).filter(([, text]) => !hasStandIn(text))),
  };
}

/** The URL and the OAuth client may come from a command. */
async function withSecrets(spec: ServerSpec): Promise<ServerSpec> {
  const { runSecretCommands } = await import("../../transports/stdio/secret-command.ts");
  const { redact, learn } = learningRedactor(spec.secrets);
  const { signal } = new AbortController();
  try {
    return await runSecretCommands(spec, { clock: systemClock, signal, limitMs: spec.settings.startTimeout, learn });
  } catch (error) {
    if (!(error instanceof FaultError)) throw error;
    throw new CommandError(EXIT.failed, oneLine(redact(error.message)), error.fault.hint ?? "");
  }
}

/** Aborts `work` on a signal, so that it releases its locks, and turns its fault into a `CommandError`. */
export async function runInterruptibly<T>(
  { label, context }: Target,
  work: (stop: AbortController) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const interrupt = (signal: (typeof STOP_SIGNALS)[number]) => stop.abort(new Interrupted(constants.signals[signal]));
  for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
  try {
    return await work(stop);
  } catch (error) {
    if (!(error instanceof FaultError)) throw error;
    const { fault } = error;
    const defaultHint =
      fault.kind === "unauthorized" ? "Check the client and its scopes, and try again." : hintFor(fault, label);
    const message = oneLine(context.redact(fault.message)).replace(/\.$/, "");
    throw new CommandError(EXIT.failed, message, context.redact(fault.hint ?? defaultHint));
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
  }
}
