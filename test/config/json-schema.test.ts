import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { readClientFile } from "../../src/config/dialects/read.ts";
import { effectiveConfig } from "../../src/config/effective.ts";
import { loadConfig } from "../../src/config/load.ts";
import { readConfig } from "../../src/config/read.ts";
import * as reader from "../../src/config/schema.ts";
import { CLIENT_SAMPLES, SAMPLE_ENV, SAMPLES } from "./support.ts";

type Properties = Record<string, { default?: unknown; enum?: unknown[] }>;

const schema = JSON.parse(readFileSync(new URL("../../schema/config.schema.json", import.meta.url), "utf8"));
const validate = new Ajv({ allowUnionTypes: true }).compile(schema);
const mistakesIn = (config: unknown) => (validate(config) ? [] : validate.errors);
const settings = schema.definitions.settings.properties;
const { $schema, mcpServers, defaults, ...top } = schema.properties;

test.each([
  ["the top level", top, reader.fleetSchema.shape],
  ["a server", schema.definitions.server.properties, reader.launchSchema.shape],
  ["settings", settings, reader.settingsSchema.shape],
  ["backoff", settings.backoff.properties, reader.backoffSchema.shape],
  ["tools", settings.tools.properties, reader.toolsSchema.shape],
  ["overrides", settings.tools.properties.overrides.additionalProperties.properties, reader.overrideSchema.shape],
])("the schema has the reader's keys for %s", (_, described, read) => {
  expect(Object.keys(described).sort()).toEqual(Object.keys(read).sort());
});

test("the schema and the reader agree on the values of settings", () => {
  const choices = Object.values<Properties[string]>({ ...settings, ...schema.definitions }).flatMap(
    (key) => key.enum ?? [],
  );
  const values = [...choices, 0, 1, 65, -1, 1.5, "0s", "1.5s", "2d", "64MB", "off", "soon", true, false, ["a"], {}];
  const disagreements = Object.keys(settings).flatMap((key) =>
    values
      .map((value) => ({ [key]: value }))
      .filter(
        (given) => validate({ mcpServers: {}, defaults: given }) !== reader.settingsSchema.safeParse(given).success,
      ),
  );
  expect(disagreements).toEqual([]);
});

test("the schema's defaults are the reader's", () => {
  const defaultsOf = (properties: Properties) =>
    Object.fromEntries(Object.entries(properties).map(([key, property]) => [key, property.default]));
  const read = (config: object) => effectiveConfig(readConfig(config, { env: {}, folder: "/", locate: String }), []);
  const spelt = { command: "x", ...defaultsOf(settings), backoff: defaultsOf(settings.backoff.properties) };
  expect(read({ ...defaultsOf(top), mcpServers: { a: spelt } })).toEqual(read({ mcpServers: { a: { command: "x" } } }));
});

test("upkeep's own sample is valid, and an entry with nothing to run is not", () => {
  expect(mistakesIn(parse(readFileSync(join(SAMPLES, "upkeep.jsonc"), "utf8")))).toEqual([]);
  expect(mistakesIn({ mcpServers: { a: {} } })).not.toEqual([]);
});

test.each(Object.entries(CLIENT_SAMPLES))(
  "%s is valid once translated, and as an effective config",
  async (_, file) => {
    const { entries } = await readClientFile(file);
    expect(mistakesIn({ mcpServers: Object.fromEntries(entries.map(({ name, entry }) => [name, entry])) })).toEqual([]);
    expect(mistakesIn(effectiveConfig(await loadConfig(file, SAMPLE_ENV), []))).toEqual([]);
  },
);
