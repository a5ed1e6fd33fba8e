import { oneLine } from "../../base/text.ts";
import type { ServerSpec } from "../../config/settings.ts";
import { wrappedServers } from "../clients/servers.ts";
import { findClientEntries } from "../clients/wrapped.ts";
import { CommandError, EXIT } from "../exit.ts";
import { noSuchServer } from "../suggest.ts";
import { warn } from "../view/print.ts";

/** Finds the server behind a client's `wrap` entry. `known` are the names that the caller has found elsewhere. */
export async function adoptedServer(name: string, known: readonly string[]): Promise<ServerSpec> {
  const { wrapped } = await findClientEntries();
  const entries = wrapped.filter(({ source }) => source.name === name);
  const { specs, skipped } = wrappedServers(entries, { taken: [], named: true });
  const [spec, ...others] = specs;
  if (others.length > 0) {
    const files = [...new Set(specs.map(({ file }) => file))].join(", ");
    const message = oneLine(`Different servers are named "${name}", in ${files}`, 1_000);
    throw new CommandError(EXIT.usage, message, "Choose one with --config FILE, or open its client.");
  }
  if (spec) {
    warn(oneLine(`Starting "${name}" from ${spec.file}.`, 1_000));
    return spec;
  }
  if (skipped[0]) throw new CommandError(EXIT.failed, `"${oneLine(name)}" is not running`, skipped[0].reason);
  throw noSuchServer(name, [...known, ...wrapped.map(({ source }) => source.name)]);
}
