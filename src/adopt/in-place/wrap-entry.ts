// Puts `upkeep wrap` in front of the server in a client's entry, and takes it out again using the entry alone.
import type { DialectId } from "../../config/dialects/detect.ts";
import type { ClientEntry } from "../../config/dialects/read.ts";
import { commandLineOf, lacksArgs, withCommandLine } from "../command-line.ts";
import { timeLimitFlags } from "../time-limits.ts";
import { MARKER, type UpkeepCall } from "../upkeep-call.ts";
import { type Fields, fieldsOf } from "../values.ts";
import { remoteEntryOf, remotePartsOf } from "./remote-entry.ts";

/** The flags that `adopt` writes. `eject` reports any other, since its effect ends. */
const OWN_FLAGS =
  /^--(?:adopted|name|transport|header|header-env|url-env|start-timeout|wait-timeout|call-timeout|max-call-time)(?:=|$)/;

/** This value of `--adopted` tells `eject` that the entry had no `args` key. */
const NO_ARGS = "no-args";

/** Returns undefined if the entry is in a form that can't be wrapped. */
export function wrapEntry(
  dialect: DialectId,
  { name, raw, entry }: Pick<ClientEntry, "name" | "raw" | "entry">,
  launcher: readonly string[],
): Fields | undefined {
  const common = ["--name", name, ...timeLimitFlags(dialect, entry)];
  if (entry.url === undefined) {
    const words = commandLineOf(fieldsOf(raw));
    const marker = lacksArgs(fieldsOf(raw)) ? `${MARKER}=${NO_ARGS}` : MARKER;
    return words && withCommandLine(fieldsOf(raw), [...launcher, "wrap", marker, ...common, "--", ...words]);
  }
  const remote = remotePartsOf(dialect, fieldsOf(raw), entry);
  if (!remote) return undefined;
  // Claude Desktop's file takes only commands, so there is no entry for `eject` to go back to.
  const marker = dialect === "claude-desktop" ? [] : [`${MARKER}=${remote.origin}`];
  const transport = entry.transport === "sse" ? ["--transport", "sse"] : [];
  return withCommandLine(remote.fields, [...launcher, "wrap", ...marker, ...common, ...transport, ...remote.args]);
}

/** Returns the entry without upkeep, and the flags that were added by hand. It is undefined if the server is missing. */
export function unwrapEntry(dialect: DialectId, raw: Fields, call: UpkeepCall) {
  const dropped = call.flags.filter((word) => word.startsWith("--") && !OWN_FLAGS.test(word)).map(withoutValue);
  const omitEmptyArgs = call.origin === NO_ARGS;
  if (call.command.length > 0) return { fields: withCommandLine(raw, call.command, { omitEmptyArgs }), dropped };
  const remote = remoteEntryOf(dialect, raw, call);
  return remote && { fields: remote.fields, dropped: [...dropped, ...remote.dropped] };
}

/** A value may be a secret. */
const withoutValue = (flag: string) => flag.replace(/=.*/s, "");
