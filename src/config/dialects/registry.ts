import { CLAUDE_CODE, CODEX, COPILOT, GEMINI, GOOSE, HERMES, OPENCODE } from "./agents.ts";
import { type Detection, type DialectId, ROOT_KEYS } from "./detect.ts";
import type { Dialect } from "./dialect.ts";
import { CLAUDE_DESKTOP, CLINE, CURSOR, VSCODE, WINDSURF, ZED } from "./editors.ts";
import { MCPPROXY } from "./mcpproxy.ts";
import { unchanged, withBareDollars } from "./placeholder-syntax.ts";

export const DIALECTS: Readonly<Record<DialectId, Dialect>> = {
  upkeep: { id: "upkeep", label: "upkeep", syntax: "jsonc", convertPlaceholders: unchanged },
  "claude-desktop": CLAUDE_DESKTOP,
  "claude-code": CLAUDE_CODE,
  cursor: CURSOR,
  vscode: VSCODE,
  windsurf: WINDSURF,
  zed: ZED,
  gemini: GEMINI,
  codex: CODEX,
  opencode: OPENCODE,
  copilot: COPILOT,
  goose: GOOSE,
  cline: CLINE,
  hermes: HERMES,
  mcpproxy: MCPPROXY,
};

/**
 * An `mcpServers` file with an unknown name may be upkeep's own config with a client's entries pasted in. So upkeep's
 * placeholders must still be expanded in it.
 */
export function dialectOf({ id, guessed }: Detection): Dialect {
  const dialect = DIALECTS[id];
  if (!guessed || ROOT_KEYS[id] !== ROOT_KEYS.upkeep) return dialect;
  if (id !== "gemini") return { ...dialect, convertPlaceholders: unchanged };
  return {
    ...dialect,
    convertPlaceholders: withBareDollars,
    defaults: undefined,
    translate(draft, config) {
      for (const { translate } of [GEMINI, WINDSURF]) translate?.(draft, config);
    },
  };
}
