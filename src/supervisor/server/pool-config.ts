// The config of each kind of pool, derived from the server's entry.
import type { ServerSpec, Settings, Workspace } from "../../config/settings.ts";
import type { ResolvedConfig } from "../pool/context.ts";

/** The `idleTimeout` of an instance that nobody may want again, where the config sets none. */
const DEFAULT_SCOPED_IDLE_MS = 600_000;
const DAY_MS = 86_400_000;

export const scopedIdleTimeout = ({ idleTimeout }: Settings): number => idleTimeout ?? DEFAULT_SCOPED_IDLE_MS;

export const dependsOnWorkspace = ({ settings, variables }: ServerSpec): boolean =>
  settings.isolation === "project" || variables.length > 0;

/** Whether a client's roots help to choose its pool. Roots from the config outrank a client's. */
export const takesRoots = ({ isolation, capabilities, roots }: Settings): boolean =>
  !roots && (isolation === "project" || (isolation === "shared" && capabilities === "client"));

/** The entry as it reads in a client's workspace. Only `PATH` and the variables that it names come from the client. */
export function resolveIn(spec: ServerSpec, workspace: Workspace | undefined): ServerSpec {
  if (!workspace) return spec;
  const { folder, env } = workspace;
  const named = Object.entries(env).filter(([name]) => name === "PATH" || spec.variables.includes(name));
  return spec.adapt?.({ folder, env: Object.fromEntries(named) }) ?? spec;
}

/** Whether the same clients share a pool under both versions of an entry. */
export function hasSameScopes(before: ServerSpec, after: ServerSpec): boolean {
  const scopeSettings = ({ settings: { isolation, capabilities, enabled, roots }, variables }: ServerSpec) =>
    JSON.stringify([isolation, capabilities, enabled, roots === undefined, variables]);
  return scopeSettings(before) === scopeSettings(after);
}

export function withSettings(config: ResolvedConfig, settings: Partial<Settings>): ResolvedConfig {
  return { ...config, settings: { ...config.settings, ...settings } };
}

/** One instance, which a call starts and idleness stops. */
function onDemand(config: ResolvedConfig): ResolvedConfig {
  return withSettings(config, { lazy: true, instances: 1, idleTimeout: scopedIdleTimeout(config.settings) });
}

/** `awaitsWorkspaces`: clients bring their own folder and variables, so upkeep's own may never be needed. */
export function defaultPoolConfig(spec: ServerSpec, isolated: boolean, awaitsWorkspaces: boolean): ResolvedConfig {
  if (isolated) return onDemand(spec);
  const awaitsClients = spec.settings.capabilities === "client" && spec.launch.kind !== "broken";
  if (!awaitsWorkspaces)
    return awaitsClients ? { ...withSettings(spec, { lazy: true }), staysAfterListing: !spec.settings.lazy } : spec;
  // A broken entry parks at once, which shows its cause. Only a reload can fix it, so it is rarely tried again.
  if (spec.launch.kind === "broken") return withSettings(spec, { lazy: false, parkedInterval: DAY_MS });
  return spec.settings.isolation === "project" ? onDemand(spec) : withSettings(spec, { lazy: true });
}

export function scopedPoolConfig(resolved: ServerSpec, isolated: boolean): ResolvedConfig {
  return isolated ? onDemand(resolved) : withSettings(resolved, { lazy: true });
}

export function clientPoolConfig(spec: ServerSpec, workspace: Workspace | undefined): ResolvedConfig {
  const config = withSettings(onDemand(resolveIn(spec, workspace)), { enabled: true });
  return { ...config, staysAfterListing: !spec.settings.lazy };
}
