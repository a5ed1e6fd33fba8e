// Builds the config's JSON Schema from the keys in src/config/keys/definition.ts. Descriptions are the keys' doc
// comments, read from the source, so that they are written once and cost the command nothing at run time.
import { readFileSync } from "node:fs";
import { parseSync } from "rolldown/utils";
import * as definition from "../dist/config/keys/definition.js";

const SOURCE = "src/config/keys/definition.ts";
const GROUPS = new Map(Object.entries(definition));

/** Maps each exported group of keys to the doc comments of its keys. */
function readComments(source) {
  const { program, comments } = parseSync(SOURCE, source);
  const commentOn = ({ start }) =>
    comments
      .findLast(({ end, value }) => end <= start && value.startsWith("*") && source.slice(end, start).trim() === "")
      ?.value.replace(/^\s*\*/gm, "")
      .replace(/\s+/g, " ")
      .trim();
  const commentsIn = ({ properties }) =>
    Object.fromEntries(properties.filter(({ key }) => key).map((each) => [each.key.name, commentOn(each)]));
  return new Map(
    program.body
      .flatMap((statement) => statement.declaration?.declarations ?? [])
      .filter(({ init }) => init.type === "ObjectExpression")
      .map(({ id, init }) => [GROUPS.get(id.name), commentsIn(init)]),
  );
}

/** The `description` and `default` of a key. A default that has exceptions stays in the description alone. */
function annotations(key, comment, written) {
  if (!comment) throw new Error(`${SOURCE}: "${key}" needs a doc comment, in an exported group of keys.`);
  const isEmpty = typeof written === "object" && Object.keys(written).length === 0;
  if (written === undefined || isEmpty) return { description: comment };
  const [, description, stated = ""] = /^(.*) Default: (.*)\.$/.exec(comment) ?? [];
  const [usual, ...exceptions] = stated.replace(/["`]/g, "").split(", or ");
  const actual = JSON.stringify(written).replaceAll('"', "");
  if (usual !== actual) throw new Error(`${SOURCE}: the comment on "${key}" must end with "Default: ${actual}."`);
  return exceptions.length === 0 ? { description, default: written } : { description: comment };
}

export function configSchema(source = readFileSync(new URL(`../${SOURCE}`, import.meta.url), "utf8")) {
  const comments = readComments(source);
  const shared = {};
  // Draft 7 ignores whatever stands beside a $ref, so each one is wrapped.
  const ref = (name) => ({ allOf: [{ $ref: `#/definitions/${name}` }] });

  function schemaOf({ name, json, keys, items, values }) {
    const schema = {
      ...json,
      ...(keys && { properties: propertiesOf(keys) }),
      ...(items && { items: schemaOf(items) }),
      ...(values && { additionalProperties: schemaOf(values) }),
    };
    if (!name) return schema;
    shared[name] = schema;
    return ref(name);
  }

  function propertiesOf(keys) {
    return Object.fromEntries(
      Object.entries(keys).map(([key, field]) => [
        key,
        { ...annotations(key, comments.get(keys)?.[key], field.default?.written), ...schemaOf(field) },
      ]),
    );
  }

  const { COMMAND_KEYS, URL_KEYS, COMMON_KEYS, SETTINGS_KEYS, FLEET_KEYS } = definition;
  const server = {
    type: "object",
    properties: { ...propertiesOf(COMMAND_KEYS), ...propertiesOf(URL_KEYS), ...propertiesOf(COMMON_KEYS) },
    ...ref("settings"),
    anyOf: [{ required: ["command"] }, { required: ["url"] }],
  };
  const settings = { type: "object", properties: propertiesOf(SETTINGS_KEYS) };
  const properties = {
    $schema: { description: "For editors.", type: "string" },
    mcpServers: {
      description: "The servers, by name.",
      type: "object",
      additionalProperties: { $ref: "#/definitions/server" },
    },
    defaults: { description: "Settings for every server.", ...ref("settings") },
    ...propertiesOf(FLEET_KEYS),
  };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "upkeep config",
    description: "Keys that are not listed are allowed, since the file may be shared with an MCP client.",
    type: "object",
    required: ["mcpServers"],
    properties,
    definitions: { server, settings, ...shared },
  };
}
