import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { configSchema } from "../../scripts/config-schema.mjs";
import { readClientFile } from "../../src/config/dialects/read.ts";
import { effectiveConfig } from "../../src/config/effective.ts";
import * as keys from "../../src/config/keys/definition.ts";
import { loadConfig } from "../../src/config/load.ts";
import { readConfig } from "../../src/config/read.ts";
import * as reader from "../../src/config/schema.ts";
import { CLIENT_SAMPLES, SAMPLE_ENV, SAMPLES } from "./support.ts";

type Properties = Record<string, { default?: unknown; enum?: unknown[] }>;

const schema = JSON.parse(readFileSync(new URL("../../schema/config.schema.json", import.meta.url), "utf8"));
const validate = new Ajv({ allowUnionTypes: true }).compile(schema);
const errorsIn = (config: unknown) => (validate(config) ? [] : validate.errors);
const settings = schema.definitions.settings.properties;
const { $schema, mcpServers, defaults, ...top } = schema.properties;

test.each([
  ["the top level", top, keys.FLEET_KEYS],
  ["a server", schema.definitions.server.properties, keys.LAUNCH_KEYS],
  ["settings", settings, keys.SETTINGS_KEYS],
  ["backoff", settings.backoff.properties, keys.BACKOFF_KEYS],
  ["tools", settings.tools.properties, keys.TOOLS_KEYS],
  ["overrides", settings.tools.properties.overrides.additionalProperties.properties, keys.TOOL_OVERRIDE_KEYS],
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
  const explicit = { command: "x", ...defaultsOf(settings), backoff: defaultsOf(settings.backoff.properties) };
  expect(read({ ...defaultsOf(top), mcpServers: { a: explicit } })).toEqual(
    read({ mcpServers: { a: { command: "x" } } }),
  );
});

test("a key's doc comment becomes its description, and a default with exceptions stays in the text", () => {
  expect(settings.lazy).toEqual({ description: "Start on the first call.", default: false, type: "boolean" });
  expect(settings.startTimeout.description).toMatch(/Default: 2m, or 30s for a URL\.$/);
  expect(settings.startTimeout).not.toHaveProperty("default");
});

test("the build refuses a key whose comment is missing, or states another default", () => {
  const source = readFileSync(new URL("../../src/config/keys/definition.ts", import.meta.url), "utf8");
  expect(() => configSchema(source.replace("/** Its arguments. */", ""))).toThrow('"args" needs a doc comment');
  expect(() => configSchema(source.replace("Default: 1024.", "Default: 1000."))).toThrow(
    'the comment on "maxQueue" must end with "Default: 1024."',
  );
});

test("editors flag an unknown key only where no other client may have put it", () => {
  const isValid = (entry: object) => validate({ mcpServers: { a: { command: "x", ...entry } } });
  expect(isValid({ autoApprove: [] })).toBe(true);
  expect(isValid({ backoff: { first: "1s" } })).toBe(false);
  expect(isValid({ tools: { overrides: { echo: { timeout: "1s" } } } })).toBe(false);
});

test("upkeep's own sample is valid, and an entry with nothing to run is not", () => {
  expect(errorsIn(parse(readFileSync(join(SAMPLES, "upkeep.jsonc"), "utf8")))).toEqual([]);
  expect(errorsIn({ mcpServers: { a: {} } })).not.toEqual([]);
});

test.each(Object.entries(CLIENT_SAMPLES))(
  "%s is valid once translated, and as an effective config",
  async (_, file) => {
    const { entries } = await readClientFile(file);
    expect(errorsIn({ mcpServers: Object.fromEntries(entries.map(({ name, entry }) => [name, entry])) })).toEqual([]);
    expect(errorsIn(effectiveConfig(await loadConfig(file, SAMPLE_ENV), []))).toEqual([]);
  },
);
