// The servers' own replay settings, as `attach` needs them for the calls that are lost with a daemon.
import type { ServerSpec, Settings } from "../config/settings.ts";
import { namePrefix, serverLabel, shownName } from "../gateway/views/aliases.ts";
import type { ReplayPolicy } from "../lifecycle/replay.ts";

interface ServerRules {
  /** The prefix of the server's tool names, as the client sees them. */
  readonly prefix: string;
  readonly policy: ReplayPolicy;
  readonly tools: readonly (readonly [shownName: string, ReplayPolicy])[];
}

export type ReplayRules = readonly ServerRules[];

const STRICTEST_FIRST: readonly ReplayPolicy[] = ["never", "safe", "idempotent", "always"];

export const attachSettingsOf = (specs: readonly ServerSpec[], merged: boolean) => ({
  replay: replayRulesOf(specs, merged),
  drainTimeout: Math.max(0, ...specs.map(({ settings }) => settings.drainTimeout)),
  restartNotice: specs.some(({ settings }) => settings.restartNotice),
});

export function replayRulesOf(specs: readonly ServerSpec[], merged: boolean): ReplayRules {
  const names = specs.map(({ name }) => name);
  const strictestOfAll = strictest(specs.map(({ settings }) => settings.replay));
  return specs.flatMap(({ name, settings }) => {
    const { replay: policy } = settings;
    const tools = [...settings.tools.overrides].flatMap(([tool, { replay }]) =>
      replay ? [[tool, replay] as const] : [],
    );
    if (!merged) return [{ prefix: "", policy, tools }];
    // An MCP App calls a tool by its own name, which could be any server's.
    const bare = tools.map(([tool, replay]) => [tool, strictest([replay, strictestOfAll])] as const);
    return [...new Set([name, serverLabel(name, names)])].map((label) => ({
      prefix: namePrefix(label),
      policy,
      tools: [...tools.map(([tool, replay]) => [shownName(label, tool, () => false), replay] as const), ...bare],
    }));
  });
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
