import { expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/config/settings.ts";
import { encode } from "../../src/protocol/json.ts";
import { CatalogCache } from "../../src/supervisor/catalog/cache.ts";
import { Catalog } from "../../src/supervisor/catalog/catalog.ts";

test("clients that declare ever new capabilities leave a bounded number of catalogs in the store", async () => {
  const records = new Map();
  const store = {
    get: async (space, key) => records.get(`${space} ${key}`),
    set: async (space, key, value) => void records.set(`${space} ${key}`, value),
    delete: async (space, key) => void records.delete(`${space} ${key}`),
  };
  const catalog = new Catalog(DEFAULT_SETTINGS.tools, true);
  catalog.identify({ era: "legacy", protocolVersion: "2025-11-25", capabilities: encode({}) });
  catalog.update("tools", { items: [] });
  const config = { launch: { kind: "url", url: "http://127.0.0.1/" }, definition: "entry" };
  for (let index = 0; index < 100; index++) {
    const profile = { protocolVersion: "2025-11-25", capabilities: encode({ experimental: { [index]: {} } }) };
    const context = { name: "s", config, profile, catalog, settings: DEFAULT_SETTINGS, owner() {}, traits: {} };
    await new CatalogCache(context, store).save();
  }
  expect(records.size).toBe(2 * 32 + 1);
});
