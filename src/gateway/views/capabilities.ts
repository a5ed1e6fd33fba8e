import { type Era, TASKS_EXTENSION } from "../../protocol/eras.ts";
import { asObject, encode, type Json, type JsonObject } from "../../protocol/json.ts";
import type { Catalog } from "../../supervisor/catalog/catalog.ts";

/**
 * Declared for the merged view and for a server that is not known yet, since a client is told capabilities only once.
 */
const EVERYTHING = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

const LEGACY_TASKS = { list: {}, cancel: {}, requests: { tools: { call: {} } } };

/** Tasks work so differently in the two eras that they are offered only within one. */
function usable({ identity, capabilities }: Catalog, era: Era): JsonObject {
  if (identity?.era === era) return capabilities;
  const { tasks: _, extensions, ...rest } = capabilities;
  const { [TASKS_EXTENSION]: __, ...others } = asObject(extensions);
  return Object.keys(others).length > 0 ? { ...rest, extensions: others } : rest;
}

export function ownCapabilities(catalog: Catalog, era: Era): Json {
  if (!catalog.identity) return encode(EVERYTHING);
  const capabilities = { ...usable(catalog, era) };
  if (catalog.listing("tools")?.entries.size) capabilities.tools ??= {};
  // Any list can change with a restart, and upkeep says so even if the server would not.
  for (const kind of ["tools", "prompts", "resources"]) {
    if (capabilities[kind]) capabilities[kind] = { ...asObject(capabilities[kind]), listChanged: true };
  }
  return encode(capabilities);
}

export function mergedCapabilities(catalogs: readonly Catalog[], era: Era): Json {
  const all = catalogs.map((catalog) => usable(catalog, era));
  const extensions = Object.fromEntries(all.flatMap((each) => Object.entries(asObject(each.extensions))));
  return encode({
    ...EVERYTHING,
    ...(era === "legacy" && all.some(({ tasks }) => tasks) && { tasks: LEGACY_TASKS }),
    ...(Object.keys(extensions).length > 0 && { extensions }),
  });
}
