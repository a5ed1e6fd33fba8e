// The servers' own replay settings, as `attach` needs them for the calls that are lost with a daemon.
import type { ServerSpec, Settings } from "../config/settings.ts";
import { namePrefix, shownName } from "../gateway/views/aliases.ts";
import type { ReplayPolicy } from "../lifecycle/replay.ts";

interface ServerRules {
  /** The prefix of the server's tool names, as the client sees them. */
  readonly prefix: string;
  readonly policy: ReplayPolicy;
  readonly tools: readonly (readonly [shownName: string, ReplayPolicy])[];
}

export type ReplayRules = readonly ServerRules[];

const STRICTEST_FIRST: readonly ReplayPolicy[] = ["never", "safe", "idempotent", "always"];

export function replayRulesOf(specs: readonly ServerSpec[], merged: boolean): ReplayRules {
  return specs.map(({ name, settings }) => ({
    prefix: merged ? namePrefix(name) : "",
    policy: settings.replay,
    tools: [...settings.tools.overrides].flatMap(([tool, { replay }]) =>
      replay ? [[merged ? shownName(name, tool, () => false) : tool, replay] as const] : [],
    ),
  }));
}

/** If a name could belong to several servers, as an alias can, the strictest of their policies applies. */
export function policyFor(rules: ReplayRules, tool: string): ReplayPolicy {
  const overridden = ({ tools }: ServerRules) => tools.find(([name]) => name === tool)?.[1];
  const owners = rules.filter((server) => tool.startsWith(server.prefix) || overridden(server));
  return strictest((owners.length > 0 ? owners : rules).map((server) => overridden(server) ?? server.policy));
}

/** The settings that make a supervisor follow the rules. Only a tool's name shows which server a call is for. */
export function replaySettings(rules: ReplayRules): Pick<Settings, "replay" | "tools"> {
  const replay = strictest(rules.map(({ policy }) => policy));
  return { replay, tools: { exclude: [], overrides: new Map(), replayFor: (tool) => policyFor(rules, tool) } };
}

const strictest = (policies: readonly ReplayPolicy[]) =>
  STRICTEST_FIRST.find((policy) => policies.includes(policy)) ?? "never";
