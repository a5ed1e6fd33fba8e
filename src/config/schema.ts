// Validates a config against the keys in keys/definition.ts.
// zod's v3 entry point loads several times faster than its v4 ones, and every command that reads a config loads it.
import { z } from "zod/v3";
import { KeyError } from "./error.ts";
import { FLEET_KEYS, LAUNCH_KEYS, SETTINGS_KEYS } from "./keys/definition.ts";
import type { OutputOf, Validator } from "./keys/field.ts";
import { object, withoutNulls } from "./keys/fields.ts";

export { isObject } from "../protocol/json.ts";
export { transportName } from "./keys/fields.ts";

export type GivenSettings = OutputOf<typeof SETTINGS_KEYS>;
export type GivenLaunch = OutputOf<typeof LAUNCH_KEYS>;

export const settingsSchema = object(SETTINGS_KEYS).validator(z);
export const launchSchema = object(LAUNCH_KEYS).validator(z);
export const fleetSchema = object(FLEET_KEYS).validator(z);

/** Throws a `KeyError` for the first mistake. A key whose value is null counts as absent. */
export function check<Output>(schema: Validator<Output>, value: unknown): Output {
  const result = schema.safeParse(withoutNulls(value));
  if (result.success) return result.data;
  const { path = [], message } = result.error.issues[0] ?? {};
  throw new KeyError(path, `must be ${message}`, "Correct the value, or remove the key.");
}
