import { unwatchFile, watchFile } from "node:fs";
import { stat } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import { isoTime } from "../base/clock.ts";
import { DeadlineTimer } from "../base/deadline-timer.ts";
import type { Logger } from "../base/logger.ts";
import { ConfigError } from "../config/error.ts";
import { loadConfig } from "../config/load.ts";
import type { FleetSettings, ServerSpec } from "../config/settings.ts";
import type { Environment } from "../config/variables/environment.ts";
import type { ConfigProblem } from "../history/shapes.ts";
import { upkeepHome } from "../store/home.ts";
import { LOCAL_CALLER } from "../supervisor/audit.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import { describeConfigError } from "./config-problem.ts";
import { keepLogs } from "./logs/files.ts";

/**
 * The path is polled, off the main thread. Unlike change events, that follows a file through atomic saves, symbolic
 * links, deletion and network mounts, and needs no library.
 */
const POLL_MS = 400;
/** The time allowed for a save that takes several writes. */
const SETTLE_MS = 100;

export interface ConfigFile {
  readonly path: string;
  /** The `undelimitedText` that the fleet's servers were read from. */
  readonly text?: string;
  /** Which of the file's servers the fleet has. Default: all. */
  readonly includes?: (server: string) => boolean;
}

export interface ConfigWatcher {
  /** Reads the file now. Resolves once the changes have been passed to the servers, and never rejects. */
  reload(): Promise<void>;
  close(): Promise<void>;
}

interface WatchOptions {
  readonly env: Environment;
  readonly logger: Logger;
  /** Told why the file is not applied, and `undefined` once it is again. */
  readonly onProblem?: (problem: ConfigProblem | undefined) => void;
  /** Takes the config's `audit`, or throws a `ConfigError`. */
  readonly audit?: { set(target: string | undefined): Promise<void> };
  /** Set where there is a port for people to sign in to. */
  readonly setOidc?: (oidc: FleetSettings["oidc"]) => Promise<void>;
}

/** Applies each change of the file to a fleet, which must already have the file's servers. */
export function watchConfig(
  fleet: Fleet,
  { path: file, text, includes = () => true }: ConfigFile,
  { env, logger, onProblem, audit, setOidc }: WatchOptions,
): ConfigWatcher {
  const { clock } = fleet.runtime;
  let appliedText = text;
  let appliedOidc = fleet.settings.oidc;
  let closed = false;
  let running = Promise.resolve();
  let queued = false;
  let lastWarnings: readonly string[] = [];
  let brokenSince: string | undefined;

  /** Warnings that the previous reload also gave are not logged again. */
  const warnOnce = (messages: readonly string[]) => {
    for (const message of messages) if (!lastWarnings.includes(message)) logger.warn(message);
    lastWarnings = messages;
  };

  const record = (outcome: "ok" | "failed") =>
    fleet.runtime.audit?.record({ caller: LOCAL_CALLER, action: "reload", outcome });

  const read = async () => {
    queued = false;
    if (await isStream(file)) return;
    try {
      const { settings, warnings, undelimitedText, ...config } = await loadConfig(file, env);
      if (closed || fleet.isClosed) return;
      const servers = config.servers.filter(({ name }) => includes(name));
      const changesOidc = !isDeepStrictEqual(settings.oidc, appliedOidc);
      // An entry without its end may have lost a filter, a pin or a flag such as --read-only.
      if (
        looksCutShort(undelimitedText, appliedText) &&
        (changesOidc || servers.some((spec) => wouldChange(fleet, spec)))
      ) {
        const hint = "If it is meant to end there, add a last line, such as a comment.";
        throw new ConfigError(`${file} looks cut short`, hint);
      }
      const auditChanges = settings.audit !== fleet.runtime.audit?.status.target;
      // The last line of an audit log that is switched off says why it ends.
      if (settings.audit === undefined) record("ok");
      if (auditChanges) await audit?.set(settings.audit);
      if (closed || fleet.isClosed) return;
      appliedText = undelimitedText;
      warnOnce([...warnings, ...needingRestart(fleet.settings, settings)]);
      appliedOidc = settings.oidc;
      if (changesOidc && setOidc) {
        await setOidc(settings.oidc);
        logger.info(`Reloaded ${file}: changed "oidc"`);
        if (closed || fleet.isClosed) return;
      }
      const changes = apply(fleet, servers, upkeepHome(env));
      if (changes) logger.info(`Reloaded ${file}: ${changes}`);
      if (changes || auditChanges || changesOidc) record("ok");
      if (brokenSince) onProblem?.(undefined);
      brokenSince = undefined;
    } catch (error) {
      record("failed");
      const problem = describeConfigError(file, error);
      brokenSince ??= isoTime(clock);
      onProblem?.({ ...problem, since: brokenSince });
      if (error instanceof ConfigError) warnOnce([`Kept the config as it was: ${problem.message}. ${problem.hint}`]);
      else logger.error(`Could not reload ${file}`, { error: error instanceof Error ? error.stack : String(error) });
    }
  };

  const reload = () => {
    if (!queued && !closed) running = running.then(read);
    queued = true;
    return running;
  };

  const timer = new DeadlineTimer(clock, () => void reload());
  const onSaved = () => {
    if (!closed) timer.scheduleBy(clock.now() + SETTLE_MS);
  };
  watchFile(file, { interval: POLL_MS, persistent: false }, onSaved);
  // A save while upkeep was starting may have come too late for the first load, and too early for the watch.
  stat(file).then(({ ctimeMs }) => ctimeMs >= performance.timeOrigin && onSaved(), onSaved);

  return {
    reload,
    close() {
      closed = true;
      unwatchFile(file, onSaved);
      timer.clear();
      return running;
    },
  };
}

/** A pipe, as from `--config <(…)`, can be read only once. */
async function isStream(file: string): Promise<boolean> {
  const stats = await stat(file).catch(() => undefined);
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}

/** Whether a text is the earlier one without its end, or stops within a line where the earlier one did not. */
function looksCutShort(text: string | undefined, earlier: string | undefined): boolean {
  if (text === undefined || earlier === undefined || text === earlier) return false;
  return earlier.startsWith(text) || (earlier.endsWith("\n") && !text.endsWith("\n"));
}

function wouldChange(fleet: Fleet, spec: ServerSpec): boolean {
  const running = fleet.get(spec.name)?.spec;
  const factsOf = ({ launch, perCaller, settings, definition }: ServerSpec) => [
    launch,
    perCaller?.shown,
    settings,
    definition,
  ];
  return !running || !isDeepStrictEqual(factsOf(spec), factsOf(running));
}

/** Returns a summary of the changes, for the log. */
function apply(fleet: Fleet, specs: readonly ServerSpec[], home: string): string {
  const changes: string[] = [];
  const names = new Set(specs.map(({ name }) => name));
  for (const server of fleet.servers) {
    if (names.has(server.name)) continue;
    void fleet.remove(server);
    changes.push(`removed ${server.name}`);
  }
  for (const spec of specs) {
    const server = fleet.get(spec.name);
    if (!server) {
      keepLogs(fleet.add(spec), home);
      changes.push(`added ${spec.name}`);
    } else if (server.update(spec)) {
      changes.push(`changed ${spec.name}`);
    }
  }
  return changes.join(", ");
}

function needingRestart(running: FleetSettings, { maxMessageSize, audit, oidc, ...wanted }: FleetSettings): string[] {
  const keys = (Object.keys(wanted) as (keyof typeof wanted)[]).filter(
    (key) => !isDeepStrictEqual(running[key], wanted[key]),
  );
  const messages = keys.map((key) => `The change of "${key}" takes effect when upkeep is restarted`);
  if (maxMessageSize > running.maxMessageSize)
    messages.push('Clients can send messages of the larger "maxMessageSize" when upkeep is restarted');
  return messages;
}
