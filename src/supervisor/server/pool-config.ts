// The config of each kind of pool, derived from the server's entry.
import type { ServerSpec, Settings, Workspace } from "../../config/settings.ts";
import { isContextVariable, isProjectVariable } from "../../config/variables/environment.ts";
import { secretsOfVariables } from "../../config/variables/secrets.ts";
import type { ResolvedConfig } from "../pool/context.ts";

/** The `idleTimeout` of an instance that nobody may want again, where the config sets none. */
const DEFAULT_SCOPED_IDLE_MS = 600_000;
const DAY_MS = 86_400_000;

export const scopedIdleTimeout = ({ idleTimeout }: Settings): number => idleTimeout ?? DEFAULT_SCOPED_IDLE_MS;

export const dependsOnWorkspace = ({ settings, variables }: ServerSpec): boolean =>
  settings.isolation === "project" || variables.length > 0;

/** Whether an instance starts as soon as a client attaches, which is the earliest that its context is known. */
export const startsOnAttach = (spec: ServerSpec): boolean =>
  !spec.settings.lazy &&
  spec.settings.isolation === "shared" &&
  spec.settings.capabilities === "all" &&
  !dependsOnWorkspace(spec);

/** Whether a client's roots help to choose its pool. Roots from the config outrank a client's. */
export const takesRoots = ({ isolation, capabilities, roots }: Settings): boolean =>
  !roots && (isolation === "project" || (isolation === "shared" && capabilities === "client"));

/** The entry as it reads in a client's workspace. The client gives `PATH`, its context and the variables that are named. */
export function resolveIn(spec: ServerSpec, workspace: Workspace | undefined): ServerSpec {
  if (!workspace) return spec;
  const { folder, env, context } = workspace;
  const named = Object.entries(env).filter(([name]) => name === "PATH" || spec.variables.includes(name));
  const resolved = spec.adapt?.({ folder, env: Object.fromEntries(named) }) ?? spec;
  return context ? withContext(resolved, context) : resolved;
}

/** Replaces upkeep's own context variables, since a client that lacks one must not get another client's. */
export function withContext(spec: ServerSpec, context: Readonly<Record<string, string>>): ServerSpec {
  const { launch, settings, secrets } = spec;
  if (launch.kind !== "command") return spec;
  // A server that is shared between projects is told of none, just as it runs in the folder of none.
  const applies = (name: string) =>
    !(name in launch.env || (settings.isolation === "shared" && isProjectVariable(name)));
  const given = Object.fromEntries(
    Object.entries(context).filter(([name]) => isContextVariable(name) && applies(name)),
  );
  const others = Object.entries(launch.baseEnv).filter(([name]) => !isContextVariable(name));
  return {
    ...spec,
    launch: { ...launch, baseEnv: { ...Object.fromEntries(others), ...given } },
    secrets: [...secrets, ...secretsOfVariables(given)],
  };
}

/** The context variables that a server inherits, as text that is equal if they are. */
export function contextKey({ launch }: Pick<ServerSpec, "launch">): string {
  const inherited = launch.kind === "command" ? Object.entries(launch.baseEnv) : [];
  return JSON.stringify(inherited.filter(([name]) => isContextVariable(name)).sort());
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
  if (spec.settings.isolation === "project") return onDemand(spec);
  return { ...withSettings(spec, { lazy: true }), staysAfterListing: !spec.settings.lazy && !dependsOnWorkspace(spec) };
}

/** The default pool of some callers' values starts when one of them needs it. */
export function callerPoolConfig(spec: ServerSpec, isolated: boolean): ResolvedConfig {
  return isolated ? onDemand(spec) : { ...withSettings(spec, { lazy: true }), staysAfterListing: !spec.settings.lazy };
}

export function scopedPoolConfig(resolved: ServerSpec, isolated: boolean): ResolvedConfig {
  return isolated ? onDemand(resolved) : withSettings(resolved, { lazy: true });
}

export function clientPoolConfig(spec: ServerSpec, workspace: Workspace | undefined): ResolvedConfig {
  const config = withSettings(onDemand(resolveIn(spec, workspace)), { enabled: true });
  return { ...config, staysAfterListing: !spec.settings.lazy };
}
