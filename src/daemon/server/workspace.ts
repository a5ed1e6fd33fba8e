import { isAbsolute } from "node:path";
import type { ServerSpec, Workspace } from "../../config/settings.ts";
import { isContextVariable } from "../../config/variables/environment.ts";
import { resolveIn } from "../../supervisor/server/pool-config.ts";
import { locate } from "../../transports/stdio/launch/program.ts";
import { THIS_SYSTEM } from "../../transports/stdio/system.ts";
import type { WorkspaceReport } from "../wire.ts";

export const variablesFor = (specs: readonly ServerSpec[]): string[] => [
  ...new Set(specs.flatMap(({ variables }) => variables)),
];

/**
 * Editor windows differ in their PATH far more often than in the programs that it finds. Using a client's PATH costs a
 * separate instance, so it is used only if it finds another program than the daemon's, as with a virtual environment.
 */
export function workspaceFor(specs: readonly ServerSpec[], { folder, env, context, path }: WorkspaceReport): Workspace {
  const plain = { folder, env, context };
  if (path === undefined) return plain;
  const withPath = { ...plain, env: { ...env, PATH: path } };
  const findsAnother = (spec: ServerSpec) => {
    const own = programOf(spec, withPath);
    return own !== undefined && own !== programOf(spec, plain);
  };
  return specs.some(findsAnother) ? withPath : plain;
}

function programOf(spec: ServerSpec, workspace: Workspace): string | undefined {
  const { launch } = spec.adapt?.(workspace) ?? spec;
  return launch.kind === "command" ? locate(launch.command, launch, THIS_SYSTEM) : undefined;
}

/** Those of a client's variables whose values the server does not get. `PATH` and upkeep's own serve `attach` itself. */
export function unusedVariables(names: readonly string[], spec: ServerSpec, workspace: Workspace): string[] {
  const { launch } = resolveIn(spec, workspace);
  const isInherited = (name: string) => launch.kind === "command" && isContextVariable(name) && name in launch.baseEnv;
  const isUsed = (name: string) =>
    /^(?:PATH$|UPKEEP_)/i.test(name) || spec.variables.includes(name) || isInherited(name);
  return launch.kind === "broken" ? [] : names.filter((name) => !isUsed(name));
}

export function isWorkspaceReport({ folder, env, context, path = "" }: Partial<WorkspaceReport>): boolean {
  const texts = [folder, path, ...Object.values(env ?? { missing: undefined }), ...Object.values(context ?? {})];
  return texts.every((text) => typeof text === "string") && isAbsolute(folder ?? "");
}
