import { oneLine } from "../../base/text.ts";
import { ROOT_KEYS } from "../../config/dialects/detect.ts";
import type { ClientId } from "../../config/dialects/write.ts";
import { CommandError, EXIT } from "../exit.ts";

export const CLIENT_IDS = Object.keys(ROOT_KEYS).filter((id): id is ClientId => id !== "upkeep");

const ALIASES: Partial<Record<ClientId, readonly string[]>> = {
  "claude-code": ["claude"],
  vscode: ["code", "visualstudiocode"],
  windsurf: ["devin", "devindesktop"],
  codex: ["openaicodex"],
  copilot: ["githubcopilot"],
};

/** Case, punctuation and a trailing "CLI" make no difference. */
const simplified = (name: string) => name.toLowerCase().replace(/[^a-z]|cli$/g, "");

export function clientNamed(name: string): ClientId {
  const wanted = simplified(name);
  const client = CLIENT_IDS.find((id) => simplified(id) === wanted || ALIASES[id]?.includes(wanted));
  if (client) return client;
  const message = `No client is named "${oneLine(name)}"`;
  throw new CommandError(EXIT.usage, message, `The clients are ${CLIENT_IDS.toSorted().join(", ")}.`);
}
