import { isAbsolute } from "node:path";
import type { ServerSpec, Workspace } from "../../config/settings.ts";
import { locate } from "../../transports/stdio/launch/program.ts";
import { THIS_SYSTEM } from "../../transports/stdio/system.ts";
import type { Place } from "../wire.ts";

export const variablesFor = (specs: readonly ServerSpec[]): string[] => [
  ...new Set(specs.flatMap(({ variables }) => variables)),
];

/**
 * Windows differ in their PATH far more often than in what it finds. So a client's PATH is used, at the price of an
 * instance of its own, only where it leads to another program than the daemon's does, as with a virtual environment.
 */
export function placeFor(specs: readonly ServerSpec[], { folder, env, path }: Place): Workspace {
  const plain = { folder, env };
  if (path === undefined) return plain;
  const withPath = { folder, env: { ...env, PATH: path } };
  const findsAnother = (spec: ServerSpec) => {
    const own = programOf(spec, withPath);
    return own !== undefined && own !== programOf(spec, plain);
  };
  return specs.some(findsAnother) ? withPath : plain;
}

function programOf(spec: ServerSpec, place: Workspace): string | undefined {
  const { launch } = spec.adapt?.(place) ?? spec;
  return launch.kind === "command" ? locate(launch.command, launch, THIS_SYSTEM) : undefined;
}

export function isPlace({ folder, env, path = "" }: Partial<Place>): boolean {
  const texts = [folder, path, ...Object.values(env ?? { missing: undefined })];
  return texts.every((text) => typeof text === "string") && isAbsolute(folder ?? "");
}
