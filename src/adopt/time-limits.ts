// Keeps an installed server's time limits from being tighter than its client's. The client still applies its own.
import type { DialectId } from "../config/dialects/detect.ts";
import type { Settings } from "../config/settings.ts";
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

/** The limits to write so that `current` allows all that the client does. `source` is its entry in upkeep's format. */
export function raisedLimits(current: Settings, dialect: DialectId, source: Fields): Fields {
  const callTimeout = PERIOD.parse(source.callTimeout) ?? CALL_TIMEOUTS[dialect] ?? UNLIMITED_MS;
  // Gemini CLI has one timeout for handshakes and calls.
  const startTimeout = PERIOD.parse(source.startTimeout) ?? (dialect === "gemini" ? callTimeout : HANDSHAKE_MS);
  const allowed = {
    startTimeout,
    // A lazy server starts while its first call waits.
    waitTimeout: PERIOD.parse(source.waitTimeout) ?? startTimeout,
    callTimeout,
    // A client may extend a call for as long as it reports progress.
    maxCallTime: PERIOD.parse(source.maxCallTime) ?? Math.max(callTimeout, UNLIMITED_MS),
  };
  const tooTight = TIME_LIMIT_KEYS.filter((key) => current[key] < allowed[key]);
  return Object.fromEntries(tooTight.map((key) => [key, asDuration(allowed[key])]));
}

const asDuration = (ms: number) => (ms % DAY_MS === 0 ? `${ms / DAY_MS}d` : `${ms / 1_000}s`);
