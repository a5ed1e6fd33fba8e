import type { Settings, ToolSettings } from "./settings.ts";

/** The settings from one source: `defaults`, an entry or flags. */
export type Layer = Partial<Omit<Settings, "backoff" | "tools" | "idleTimeout">> & {
  readonly backoff?: Partial<Settings["backoff"]>;
  readonly tools?: Partial<ToolSettings>;
  readonly idleTimeout?: number | false;
};

/** `backoff` and `tools` are merged key by key; any other value replaces the one beneath it. */
export function applyLayer(base: Settings, { backoff, tools, idleTimeout, ...rest }: Layer): Settings {
  const initial = backoff?.initial ?? Math.min(base.backoff.initial, backoff?.max ?? Infinity);
  const overrides = new Map([...base.tools.overrides, ...(tools?.overrides ?? [])]);
  return {
    ...overlay(base, rest),
    backoff: { initial, max: backoff?.max ?? Math.max(base.backoff.max, initial) },
    tools: { ...overlay(base.tools, tools ?? {}), overrides },
    idleTimeout: idleTimeout === false ? undefined : (idleTimeout ?? base.idleTimeout),
  };
}

/** Works like a spread, but an undefined value does not override the base. */
export function overlay<T extends object>(base: T, top: Partial<T>): T {
  const given = Object.entries(top).filter(([, value]) => value !== undefined);
  return { ...base, ...Object.fromEntries(given) };
}
