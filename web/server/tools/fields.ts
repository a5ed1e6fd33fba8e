// Turns a tool's input schema into the fields of a form.
import { choicesOf, type Parameter, parametersOf, typesOf, variantsOf } from "../../../src/cli/tools/schema.ts";
import { asObject, isObject, type JsonObject } from "../../../src/protocol/json.ts";

export interface Field {
  readonly name: string;
  readonly isRequired: boolean;
  readonly kind: "text" | "number" | "choice" | "json";
  readonly type: string;
  /** Each choice is JSON text. */
  readonly choices: readonly string[];
  readonly description: string;
  readonly placeholder: string;
}

/** One way to call a tool. A schema has several if it is a union. */
export interface Form {
  readonly title: string;
  readonly fields: readonly Field[];
  /** The schema allows arguments that have no field. */
  readonly takesMore: boolean;
}

const MAX_FORMS = 100;
const MAX_VISITS = 4 * MAX_FORMS;
const MAX_FIELDS = 100;
const MAX_CHOICES = 500;
/** These keywords allow arguments beyond `properties`. */
const OPEN_ENDED = "additionalProperties unevaluatedProperties patternProperties then else dependentSchemas".split(" ");

/** Always returns at least one form. */
export function formsOf(inputSchema: unknown): Form[] {
  const root = asObject(inputSchema);
  const objects = variantsOf(root, root, MAX_VISITS).filter(({ type = "object" }) => type === "object");
  const variants = objects.length > 0 ? objects.slice(0, MAX_FORMS) : [{}];
  const forms = variants.map((variant) => formOf(variant, root));
  const titles = distinctTitles(forms);
  return forms.map((form, index) => ({ ...form, title: titles?.[index] ?? `Option ${index + 1}` }));
}

function formOf(variant: JsonObject, root: JsonObject): Form {
  const { properties, required, additionalProperties, title } = variant;
  // A name may be required without being described.
  const names = Array.isArray(required) ? required.filter((name) => typeof name === "string") : [];
  const undescribed = Object.fromEntries(names.map((name) => [name, additionalProperties]));
  const parameters = parametersOf({ required, properties: { ...undescribed, ...asObject(properties) } });
  const isFreeForm = !isObject(properties) && additionalProperties !== false;
  return {
    title: typeof title === "string" ? title : "",
    fields: parameters.slice(0, MAX_FIELDS).map((parameter) => fieldOf(parameter, root)),
    takesMore: isFreeForm || parameters.length > MAX_FIELDS || OPEN_ENDED.some((keyword) => variant[keyword]),
  };
}

const listed = ({ fields }: Form, describe: (field: Field) => string | false) =>
  fields.map(describe).filter(Boolean).join(", ");

/** Names the forms by the first of these that tells them all apart. */
function distinctTitles(forms: readonly Form[]): string[] | undefined {
  const namings: ((form: Form) => string)[] = [
    ({ title }) => title,
    (form) => listed(form, ({ name, choices }) => choices.length === 1 && `${name}: ${choices[0]}`),
    (form) => listed(form, ({ name, isRequired }) => isRequired && name),
    (form) => listed(form, ({ name }) => name),
  ];
  return namings.map((naming) => forms.map(naming)).find((all) => new Set(all.filter(Boolean)).size === forms.length);
}

function fieldOf({ name, schema, isRequired }: Parameter, root: JsonObject): Field {
  const variants = variantsOf(schema, root).filter(({ type }) => type !== "null");
  const type = [...new Set(variants.flatMap(typesOf))].join(" or ");
  const lists = variants.map((variant) => choicesOf(variant) ?? (variant.type === "boolean" ? [true, false] : []));
  const isChoice = lists.length > 0 && lists.every((list) => list.length > 0) && lists.flat().length <= MAX_CHOICES;
  const kind = isChoice ? "choice" : kindOf(type);
  const { description, default: defaultValue } = { ...variants[0], ...schema };
  return {
    name,
    isRequired,
    kind,
    type,
    choices: isChoice ? [...new Set(lists.flat().map((choice) => JSON.stringify(choice)))] : [],
    description: typeof description === "string" ? description : "",
    placeholder:
      kind === "text" && typeof defaultValue === "string" ? defaultValue : (JSON.stringify(defaultValue) ?? ""),
  };
}

function kindOf(type: string): Field["kind"] {
  if (type === "string") return "text";
  return type === "number" || type === "integer" ? "number" : "json";
}
