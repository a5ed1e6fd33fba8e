import { isObject } from "../schema.ts";
import { goDuration, unlessEmpty } from "./convert.ts";
import type { Dialect } from "./dialect.ts";
import { braces } from "./placeholder-syntax.ts";

export const MCPPROXY: Dialect = {
  id: "mcpproxy",
  label: "mcpproxy",
  syntax: "jsonc",
  convertPlaceholders: braces("env", "keyring"),
  translate(draft, config) {
    draft.move("protocol", "type", (protocol) => (protocol === "auto" || protocol === "" ? undefined : protocol));
    draft.move("working_dir", "cwd");
    draft.move("enabled_tools", ["tools", "include"], unlessEmpty);
    draft.move("disabled_tools", ["tools", "exclude"], unlessEmpty);
    for (const [from, to] of Object.entries({ init_timeout: "startTimeout", call_tool_timeout: "callTimeout" })) {
      draft.keys[from] ??= config[from];
      draft.move(from, to, goDuration);
    }
    if (draft.take("quarantined")) draft.disable();
    // In mcpproxy, `isolation` configures containers, and is unrelated to upkeep's key of that name.
    if (isObject(draft.keys.isolation)) draft.take("isolation");
  },
};
