// Starts each planned server once, and decides whether its clients can be switched to upkeep.

import { readEntry } from "../../config/entry.ts";
import { DEFAULT_FLEET_SETTINGS, type ServerSpec } from "../../config/settings.ts";
import { baseEnvironment, contextEnvironment, type Environment } from "../../config/variables/environment.ts";
import { variablesOf } from "../../config/variables/variables.ts";
import type { Runtime } from "../../supervisor/runtime.ts";
import { loginCommand } from "../../supervisor/server/login-command.ts";
import { withContext } from "../../supervisor/server/pool-config.ts";
import { isEnabled } from "../obstacles.ts";
import type { OwnConfig } from "../own-config.ts";
import { type TrialCause, tryServer } from "../trial.ts";
import { fieldsOf } from "../values.ts";
import { type PlannedServer, perProject } from "./plan.ts";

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

/** What `warmUp` would decide if every server that it tries worked. It starts nothing. */
export function forecast(
  servers: readonly PlannedServer[],
  own: OwnConfig,
  cwd: string,
  tries: boolean,
): CheckedServer[] {
  return servers.map(
    (server) => withoutTrial(server, specOf(server, own, cwd), tries) ?? { ...server, action: "install", note: "" },
  );
}

function specOf({ name, entry, sources }: PlannedServer, { context }: OwnConfig, cwd: string): ServerSpec {
  const project = entry.isolation === "project" ? (sources.find(isEnabled)?.project ?? cwd) : undefined;
  return readEntry(name, entry, { ...context, project });
}

/** The outcome for a server that won't be tried. */
function withoutTrial(server: PlannedServer, spec: ServerSpec, tries: boolean): CheckedServer | undefined {
  if (!spec.settings.enabled || !server.sources.some(isEnabled))
    return { ...server, action: "copy", note: "switched off" };
  if (!tries) return untried(server, "not tried");
  return spec.launch.kind === "broken" ? untried(server, `not tried: ${spec.launch.message}`) : undefined;
}

async function checkServer(
  server: PlannedServer,
  own: OwnConfig,
  { cwd, runtime }: WarmUpOptions,
): Promise<CheckedServer> {
  const { entry } = server;
  const spec = specOf(server, own, cwd);
  const known = withoutTrial(server, spec, runtime !== undefined);
  if (known || !runtime) return known ?? untried(server, "not tried");

  // The server is tried with the variables that `attach` would pass on from this terminal.
  const attached = withContext(spec, contextEnvironment(own.context.env));
  const trial = await tryServer({ ...attached, settings: { ...spec.settings, isolation: "shared" } }, runtime);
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

/** A shell or a terminal sets these for itself. */
const SHELL_VARIABLE = /^(?:_.*|(?:OLD)?PWD|SHLVL|PS\d|LS_?COLORS|COLORTERM|TERM_.*|UPKEEP_.*)$/;

/** The names of the variables in `env` that some local server would no longer get once it is installed. */
export function variablesNotPassed(servers: readonly CheckedServer[], env: Environment): string[] {
  const local = servers.filter(({ action, entry }) => action === "install" && entry.command !== undefined);
  const passed = { ...baseEnvironment(env), ...contextEnvironment(env) };
  const lacks = ({ entry }: CheckedServer, name: string) =>
    !(name in fieldsOf(entry.env) || variablesOf(entry).includes(name));
  return Object.keys(env)
    .filter((name) => !(name in passed || SHELL_VARIABLE.test(name)) && local.some((server) => lacks(server, name)))
    .sort();
}
