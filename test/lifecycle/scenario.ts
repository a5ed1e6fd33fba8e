import { expect } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/config/settings.ts";
import { step } from "../../src/lifecycle/machine.ts";
import { initialState } from "../../src/lifecycle/state.ts";

export const RULES = DEFAULT_SETTINGS;
export const CRASH = { kind: "exited", exitCode: 1, signal: null };
export const UNAUTHORIZED = { kind: "unauthorized" };
export const throttled = (retryAfterMs) => ({ kind: "http", status: 429, retryAfterMs });

const COMMANDS = new Set(["start", "stop", "restart", "close", "call-arrived", "idle", "evict", "credentials"]);

/**
 * Feeds the machine rows of `[event, expected]`. An event is a type or an object. Unless it says otherwise, it happens
 * at the time of the last one, to the current epoch. `expected` is a stage's name, or part of `{ ...stage, ...state, effects }`.
 */
export function play(rows, rules = {}) {
  let state = initialState(true);
  let now = 0;
  for (const [index, [given, expected = {}]] of rows.entries()) {
    const event = typeof given === "string" ? { type: given } : given;
    now = event.now ?? now;
    const defaults = { epoch: state.epoch, cause: CRASH, aliveUntil: now, busy: false, served: false, random: 0.5 };
    const next = step(state, { ...(!COMMANDS.has(event.type) && defaults), ...event, now }, { ...RULES, ...rules });
    state = next.state;
    expect({ ...state.stage, ...state, effects: next.effects }, `after row ${index}, ${event.type}`).toMatchObject(
      typeof expected === "string" ? { name: expected } : expected,
    );
  }
  return state;
}
