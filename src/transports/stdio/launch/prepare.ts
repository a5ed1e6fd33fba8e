// The extra steps for a launch whose program is not on PATH, or is a container engine. This module is loaded lazily.
import type { CommandLaunch } from "../../../config/settings.ts";
import type { TransportOptions } from "../../transport.ts";
import { THIS_SYSTEM } from "../system.ts";
import { Container } from "../terminate/container.ts";
import { askLoginShell } from "./login-shell.ts";
import { isContainerEngine, missingProgram } from "./program.ts";
import { type FailedSearch, search } from "./search.ts";

export interface Plan {
  readonly launch: CommandLaunch;
  /** Set if the command was not found anywhere, in which case there is nothing to spawn. */
  readonly failedSearch?: FailedSearch | undefined;
  readonly container?: Container | undefined;
}

/** Widens the launch's PATH if it lacks a program. A missing interpreter is left for `env` itself to report. */
export async function findProgram(
  launch: CommandLaunch,
  { clock }: Pick<TransportOptions, "clock">,
  signal: AbortSignal,
): Promise<Plan> {
  const program = missingProgram(launch, THIS_SYSTEM);
  if (program === undefined || signal.aborted) return { launch };
  const found = await search(program, launch, THIS_SYSTEM, (suffices) =>
    askLoginShell({ env: launch.baseEnv, clock, suffices, signal }),
  );
  return program === launch.command ? found : { launch: found.launch };
}

export function withContainer(plan: Plan, { closeTimeout }: TransportOptions): Plan {
  if (plan.failedSearch || !isContainerEngine(plan.launch.command, THIS_SYSTEM)) return plan;
  const container = Container.of(plan.launch, closeTimeout);
  return container ? { launch: container.launch, container } : plan;
}
