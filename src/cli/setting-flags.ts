// The flags that stand in for a server's settings, for `wrap`.
import { resolve } from "node:path";
import { InvalidArgumentError, Option } from "commander";
import { ConfigError } from "../config/error.ts";
import { type Layer, overlay } from "../config/layers.ts";
import type { HealthCheck, Settings } from "../config/settings.ts";
import { count, DURATION, MESSAGE_SIZE, PERIOD, type Quantity, SIZE } from "../config/units.ts";
import { isObject } from "../protocol/json.ts";
import { amountFlag, collect } from "./flags.ts";

type ByTool<Value> = ReadonlyMap<string, Value>;

export interface SettingFlags extends Omit<Layer, "healthCheck" | "onIncident"> {
  readonly healthCheck?: string;
  readonly healthCheckArguments?: Record<string, unknown>;
  readonly healthCheckInterval?: number;
  readonly onIncident?: string;
  readonly onIncidentArg?: string[];
  readonly include?: string[];
  readonly exclude?: string[];
  readonly backoffInitial?: number;
  readonly backoffMax?: number;
  readonly root?: string[];
  readonly toolCallTimeout?: ByTool<number>;
  readonly toolReplay?: ByTool<Settings["replay"]>;
}

const REPLAY_POLICIES = ["never", "safe", "idempotent", "always"] as const;

const REPLAY: Quantity<Settings["replay"]> = {
  expected: `one of ${REPLAY_POLICIES.join(", ")}`,
  parse: (value) => REPLAY_POLICIES.find((policy) => policy === value),
};

/** Commander turns each flag into the config key of the same name, apart from those that `layerOf` moves. */
export const settingFlags = (): Option[] => [
  new Option("--include <glob>", "serve only these tools; repeatable").argParser(collect),
  new Option("--exclude <glob>", "hide these tools; repeatable").argParser(collect),
  new Option("--pin", "hold back a new or changed tool until `upkeep approve`"),
  new Option("--managed-install", "install an npx or uvx package once, and run it directly (the default)"),
  new Option("--no-managed-install", "run npx or uvx itself at every start"),
  amountFlag("--start-timeout <time>", "for the spawn, handshake and first listing", PERIOD),
  amountFlag("--call-timeout <time>", "the silence that a call tolerates", PERIOD),
  toolFlag("--tool-call-timeout <tool=time>", "the same, for one tool; repeatable", PERIOD),
  amountFlag("--max-call-time <time>", "the longest a call may run, progress or not", PERIOD),
  amountFlag("--wait-timeout <time>", "how long a call waits for the server", DURATION),
  amountFlag("--drain-timeout <time>", "how long running calls may finish before a stop", DURATION),
  amountFlag("--close-timeout <time>", "how long the process may take to end", PERIOD),
  new Option("--keep-detached", "when the server ends, leave the processes running that it has detached"),
  new Option("--lazy", "once its catalog is listed, run the server only from its first call"),
  amountFlag("--idle-timeout <time>", "stop the server after this long without a call", PERIOD),
  amountFlag("--probe-interval <time>", "the silence after which a probe goes out", PERIOD),
  amountFlag("--probe-timeout <time>", "how long a probe may take", PERIOD),
  amountFlag("--probe-misses <count>", "unanswered probes in a row before a restart", count(1)),
  new Option("--health-check <tool>", "a read-only tool to call on an interval"),
  new Option("--health-check-arguments <json>", "its arguments, as a JSON object").argParser(jsonObject),
  amountFlag("--health-check-interval <time>", "the time between checks", PERIOD),
  new Option("--on-incident <program>", "run when an incident opens or closes, with it as JSON on stdin"),
  new Option("--on-incident-arg <word>", "an argument for that program; repeatable").argParser(collect),
  amountFlag("--backoff-initial <time>", "the first delay between attempts", PERIOD),
  amountFlag("--backoff-max <time>", "the longest delay between attempts", PERIOD),
  amountFlag("--max-failures <count>", "failures in a row that park the server", count(1)),
  amountFlag("--parked-interval <time>", "how often a parked server is tried again", PERIOD),
  amountFlag("--stable-after <time>", "how long a connection must last to clear the failures", DURATION),
  amountFlag("--instances <count>", "how many copies of the server to run", count(1, 64)),
  amountFlag("--max-concurrent <count>", "calls in flight at once", count(1)),
  amountFlag("--max-queue <count>", "calls that may wait", count(0)),
  amountFlag("--max-message-size <size>", "the largest message, either way", MESSAGE_SIZE),
  amountFlag("--max-memory <size>", "restart the server when its processes use more", SIZE),
  new Option("--watch <path>", "restart the server when this path or glob changes; repeatable").argParser(collect),
  new Option("--overlap", "on a planned restart, start the new process before the old one stops"),
  new Option("--replay <policy>", "which lost calls are sent again").choices(REPLAY_POLICIES),
  toolFlag("--tool-replay <tool=policy>", "the same, for one tool; repeatable", REPLAY),
  new Option("--no-restart-notice", "add no text to a client's first result after a restart"),
  new Option("--era <era>", "the server's protocol era").choices(["auto", "modern", "legacy"]),
  new Option("--root <folder>", "a folder that the server is told of; repeatable").argParser(collect),
];

export function layerOf(flags: SettingFlags): Layer {
  const { include, exclude, backoffInitial, backoffMax, root, toolCallTimeout, toolReplay, ...others } = flags;
  const { healthCheck, healthCheckArguments, healthCheckInterval, onIncident, onIncidentArg, ...layer } = others;
  if ((backoffInitial ?? 0) > (backoffMax ?? Infinity)) {
    throw new ConfigError("--backoff-initial is longer than --backoff-max", "Shorten the one, or lengthen the other.");
  }
  if (!healthCheck && (healthCheck ?? healthCheckArguments ?? healthCheckInterval) !== undefined)
    throw new ConfigError("A health check needs a tool", "Name one with --health-check.");
  if (!onIncident && (onIncident ?? onIncidentArg) !== undefined)
    throw new ConfigError("There is no program to run on an incident", "Name one with --on-incident.");
  const tools = [...(toolCallTimeout?.keys() ?? []), ...(toolReplay?.keys() ?? [])];
  const overrideOf = (tool: string) => ({ callTimeout: toolCallTimeout?.get(tool), replay: toolReplay?.get(tool) });
  return {
    ...layer,
    healthCheck: healthCheck
      ? overlay<HealthCheck>({ tool: healthCheck }, { arguments: healthCheckArguments, interval: healthCheckInterval })
      : undefined,
    onIncident: onIncident ? [onIncident, ...(onIncidentArg ?? [])] : undefined,
    backoff: { initial: backoffInitial, max: backoffMax },
    roots: root?.map((folder) => resolve(folder)),
    tools: { include, exclude, overrides: new Map(tools.map((tool) => [tool, overrideOf(tool)])) },
  };
}

function jsonObject(text: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(text);
    if (isObject(value)) return value;
  } catch {
    // The message below says more than the parser's.
  }
  throw new InvalidArgumentError(`It must be a JSON object, such as '{"limit":1}'.`);
}

function toolFlag<Value>(flags: string, description: string, { parse, expected }: Quantity<Value>): Option {
  return new Option(flags, description).argParser((text, earlier?: ByTool<Value>) => {
    const [, tool, written] = /^(.+)=(.*)$/.exec(text) ?? [];
    const value = parse(written);
    if (!tool || value === undefined) throw new InvalidArgumentError(`It must be a tool's name, "=" and ${expected}.`);
    return new Map(earlier).set(tool, value);
  });
}
