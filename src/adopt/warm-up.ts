// Starts each planned server once, and decides whether its clients can be switched to upkeep.
import { readEntry } from "../config/entry.ts";
import { DEFAULT_FLEET_SETTINGS, type ServerSpec } from "../config/settings.ts";
import { variablesOf } from "../config/variables/variables.ts";
import type { Runtime } from "../supervisor/runtime.ts";
import { loginCommand } from "../supervisor/server/login-command.ts";
import type { OwnConfig } from "./own-config.ts";
import { isEnabled, type PlannedServer, perProject } from "./plan.ts";
import { type TrialCause, tryServer } from "./trial.ts";
import { fieldsOf } from "./values.ts";

export interface CheckedServer extends PlannedServer {
  /** With `install`, clients' entries may be rewritten to use it. With `copy`, it is only added to upkeep's config. */
  readonly action: "install" | "copy";
  readonly note: string;
  readonly tools?: number;
}

export interface WarmUpOptions {
  readonly cwd: string;
  /** If this is unset, no server is started. */
  readonly runtime?: Runtime;
  readonly onStart?: (name: string) => void;
  readonly onChecked?: (result: CheckedServer) => void;
}

export async function warmUp(
  servers: readonly PlannedServer[],
  own: OwnConfig,
  options: WarmUpOptions,
): Promise<CheckedServer[]> {
  const checked: CheckedServer[] = [];
  const waiting = servers.entries();
  const work = async () => {
    for (const [index, server] of waiting) {
      options.onStart?.(server.name);
      const result = await checkServer(server, own, options);
      checked[index] = result;
      options.onChecked?.(result);
    }
  };
  await Promise.all(Array.from({ length: DEFAULT_FLEET_SETTINGS.maxStarting }, work));
  return checked;
}

async function checkServer(
  server: PlannedServer,
  { context }: OwnConfig,
  { cwd, runtime }: WarmUpOptions,
): Promise<CheckedServer> {
  const { name, entry, sources } = server;
  const project = entry.isolation === "project" ? (sources.find(isEnabled)?.project ?? cwd) : undefined;
  const spec = readEntry(name, entry, { ...context, project });
  if (!spec.settings.enabled || !sources.some(isEnabled)) return { ...server, action: "copy", note: "switched off" };
  if (!runtime) return untried(server, "not tried");
  if (spec.launch.kind === "broken") return untried(server, `not tried: ${spec.launch.message}`);

  const trial = await tryServer({ ...spec, settings: { ...spec.settings, isolation: "shared" } }, runtime);
  if (trial.outcome === "works") {
    const { tools, asksForRoots } = trial;
    const note = asksForRoots ? "asks for roots" : "";
    return { ...server, entry: asksForRoots ? perProject(entry) : entry, action: "install", note, tools };
  }
  return { ...server, action: "copy", note: whyFailed(spec, trial.cause, runtime) };
}

/** upkeep can't reuse a client's login, so the client's entry stays unchanged until upkeep has a login of its own. */
function whyFailed({ name, launch }: ServerSpec, { kind, message }: TrialCause, { logins }: Runtime): string {
  const canLogIn = logins && launch.kind === "url" && launch.oauth !== false && !("authorization" in launch.headers);
  if (kind !== "unauthorized" || !canLogIn) return `it failed under upkeep: ${message}`;
  const command = loginCommand({ name, file: logins.defaultConfig }, launch, logins.defaultConfig);
  return `upkeep needs a login of its own: run \`${command}\`, and import again`;
}

/**
 * A server that was not started is assumed to ask for roots. If it is remote and its entry has no credentials, it is
 * also assumed to need a login.
 */
function untried(server: PlannedServer, note: string): CheckedServer {
  const entry = perProject(server.entry);
  const hasCredentials = Object.keys(fieldsOf(entry.headers)).length + variablesOf(entry).length > 0;
  if (entry.command || hasCredentials) return { ...server, entry, action: "install", note };
  return { ...server, entry, action: "copy", note: `${note}, and it may need its client's login` };
}
