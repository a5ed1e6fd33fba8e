// Keeps upkeep's time limits from being tighter than a client's. The client still applies its own.
import type { DialectId } from "../config/dialects/detect.ts";
import { DEFAULT_SETTINGS, type Settings, URL_START_TIMEOUT } from "../config/settings.ts";
import { PERIOD } from "../config/units.ts";
import type { Fields } from "./values.ts";

export const TIME_LIMIT_KEYS = ["startTimeout", "waitTimeout", "callTimeout", "maxCallTime"] as const;

const DAY_MS = 86_400_000;
/** Stands for no limit. It is the most whole days that a timer allows. */
const UNLIMITED_MS = 24 * DAY_MS;
/** How long the official SDKs wait for the answer to a handshake. */
const HANDSHAKE_MS = 60_000;

/** The clients whose default call timeout has been measured. Any other is taken to have none. */
const CALL_TIMEOUTS: Partial<Record<DialectId, number>> = { opencode: 60_000, codex: 300_000, gemini: 600_000 };

/** Returns how long a client waits. `source` is its entry in upkeep's format. */
function clientLimits(dialect: DialectId, source: Fields) {
  const callTimeout = PERIOD.parse(source.callTimeout) ?? CALL_TIMEOUTS[dialect] ?? UNLIMITED_MS;
  // Gemini CLI has one timeout for handshakes and calls, and VS Code has none for either.
  const usualStart = dialect === "gemini" || dialect === "vscode" ? callTimeout : HANDSHAKE_MS;
  const startTimeout = PERIOD.parse(source.startTimeout) ?? usualStart;
  return {
    startTimeout,
    // A server that is lazy or restarting starts while a call waits.
    waitTimeout: PERIOD.parse(source.waitTimeout) ?? startTimeout,
    callTimeout,
    // A client may extend a call for as long as it reports progress.
    maxCallTime: PERIOD.parse(source.maxCallTime) ?? UNLIMITED_MS,
  };
}

/** Returns the keys to write to upkeep's config, so that `current` allows all that the client does. */
export function raisedLimits(current: Settings, dialect: DialectId, source: Fields): Fields {
  const allowed = clientLimits(dialect, source);
  const tooTight = TIME_LIMIT_KEYS.filter((key) => current[key] < allowed[key]);
  return Object.fromEntries(tooTight.map((key) => [key, asDuration(allowed[key])]));
}

/** Returns the flags for `wrap`. Calls get no limit, so that the user can go on changing the client's own. */
export function timeLimitFlags(dialect: DialectId, source: Fields): string[] {
  const { startTimeout, waitTimeout } = clientLimits(dialect, source);
  const usualStart = source.url === undefined ? DEFAULT_SETTINGS.startTimeout : URL_START_TIMEOUT;
  const start = startTimeout > usualStart ? ["--start-timeout", asDuration(startTimeout)] : [];
  const wait = waitTimeout > DEFAULT_SETTINGS.waitTimeout ? ["--wait-timeout", asDuration(waitTimeout)] : [];
  return [...start, ...wait, "--call-timeout", asDuration(UNLIMITED_MS), "--max-call-time", asDuration(UNLIMITED_MS)];
}

/** Returns the limit for a start that a command waits for, which must end even if the server's client sets none. */
export const trialStartTimeout = ({ startTimeout }: Settings): number =>
  startTimeout < UNLIMITED_MS ? startTimeout : DEFAULT_SETTINGS.startTimeout;

const asDuration = (ms: number) => (ms % DAY_MS === 0 ? `${ms / DAY_MS}d` : `${ms / 1_000}s`);
