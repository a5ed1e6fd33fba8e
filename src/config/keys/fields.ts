// The kinds of value that config keys hold, each with its validator and its JSON Schema side by side.
// Every error message completes "it must be …", and none quotes the value, which may be a secret.
import { isObject } from "../../protocol/json.ts";
import { count, DURATION, MESSAGE_SIZE, PERIOD, type Quantity, SIZE } from "../units.ts";
import { type Field, type InputOf, type Keys, mapKeys, type OutputOf, type Validator, type Zod } from "./field.ts";

/** `"500ms"`, `"30s"`, `"5m"`, `"1h"`, or milliseconds. */
export type Duration = string | number;

/** `"64MB"`, or bytes. */
export type Size = string | number;

export interface ObjectField<K extends Keys> extends Field<InputOf<K>, OutputOf<K>> {
  readonly keys: K;
}

const expecting = (message: string) => ({ errorMap: () => ({ message }) });
const string = (z: Zod) => z.string(expecting("text in double quotes"));

export const text: Field<string, string> = { json: { type: "string" }, validator: string };

/** JSON Schema has no regular expression flags, so `pattern` must have none. */
export function matching(pattern: RegExp, expected: string): Field<string, string> {
  return { json: { type: "string", pattern: pattern.source }, validator: (z) => string(z).regex(pattern, expected) };
}

/** Text that people may write without quotes, such as a port. A number too long to keep its digits is refused. */
export const scalar: Field<string, string> = {
  json: { type: ["string", "integer", "boolean"] },
  validator: (z) =>
    z.preprocess(
      (value) => (typeof value === "boolean" || Number.isSafeInteger(value) ? String(value) : value),
      string(z),
    ),
};

/** An id or a secret, which may be all digits. */
export const identifier: Field<string, string> = { ...scalar, json: { type: ["string", "integer"] } };

export const flag: Field<boolean, boolean> = {
  json: { type: "boolean" },
  validator: (z) => z.boolean(expecting("true or false, without quotes")),
};

export function choice<const T extends [string, ...string[]]>(...values: T): Field<T[number], T[number]> {
  return {
    json: { enum: values },
    validator: (z) => z.enum(values, expecting(`one of ${values.map((value) => `"${value}"`).join(", ")}`)),
  };
}

export const transport: Field<"stdio" | "http" | "streamable-http" | "sse", "stdio" | "http" | "sse"> = {
  name: "transport",
  json: { enum: ["stdio", "http", "streamable-http", "sse"] },
  validator: (z) => z.preprocess(transportName, choice("stdio", "http", "sse").validator(z)),
};

export function amount<Input, Output = number>(
  { parse, expected }: Quantity<Output>,
  schema: Pick<Field, "name" | "json">,
): Field<Input, Output> {
  return {
    ...schema,
    readDefault: parse,
    validator: (z) =>
      z.unknown().transform((value, context) => {
        const parsed = parse(value);
        if (parsed === undefined) context.addIssue({ code: "custom", message: expected });
        return parsed ?? z.NEVER;
      }),
  };
}

/** The JSON Schema of a number that is written either bare, or as text with one of `units`. */
function withUnits(minimum: 0 | 1, units: string) {
  const aboveZero = minimum === 0 ? "" : "(?=.*[1-9])";
  return { type: ["string", "integer"], minimum, pattern: `^${aboveZero}(\\d+|\\d+(\\.\\d+)? ?${units})$` };
}

const TIME_UNITS = "(ms|s|m|h|d)";
const SIZE_SCHEMA = { name: "size", json: withUnits(1, "([KMGkmg]i?)?[Bb]") };

export const duration = amount<Duration>(DURATION, { name: "duration", json: withUnits(0, TIME_UNITS) });
/** A duration above zero. */
export const period = amount<Duration>(PERIOD, { name: "period", json: withUnits(1, TIME_UNITS) });
export const size = amount<Size>(SIZE, SIZE_SCHEMA);
export const messageSize = amount<Size>(MESSAGE_SIZE, SIZE_SCHEMA);

/** `"off"`, `false` and zero are all read as `false`. */
export const periodOrOff = amount<Duration | false, number | false>(
  {
    expected: `"off" or ${PERIOD.expected}`,
    parse(value) {
      const ms = value === false || value === "off" ? 0 : DURATION.parse(value);
      return ms === 0 ? false : ms;
    },
  },
  { json: { anyOf: [{ enum: ["off", false] }, duration.json] } },
);

const SIZE_OR_OFF: Quantity<number | false> = {
  expected: `"off" or ${SIZE.expected}`,
  parse: (value) => (value === false || value === "off" ? false : SIZE.parse(value)),
};

export const sizeOrOff = amount<Size | false, number | false>(SIZE_OR_OFF, {
  json: { anyOf: [{ enum: ["off", false] }, SIZE_SCHEMA.json] },
});

export function integer(minimum: number, maximum?: number): Field<number, number> {
  return amount(count(minimum, maximum), { json: { type: "integer", minimum, maximum } });
}

export function list<Input, Output>(items: Field<Input, Output>): Field<readonly Input[], readonly Output[]> {
  return {
    json: { type: "array" },
    items,
    validator: (z) => z.array(items.validator(z), expecting('a list, such as ["a", "b"]')),
  };
}

export const textOrList: Field<string | readonly string[], readonly string[]> = {
  json: { type: ["string", "array"] },
  items: text,
  validator: (z) => z.preprocess((value) => (typeof value === "string" ? [value] : value), list(text).validator(z)),
};

/** A program and its arguments, as a list or as `{ command, args }`. Text is a program alone, and `false` is none. */
export const commandLine: Field<
  string | readonly string[] | { readonly command: string; readonly args?: readonly string[] } | false,
  readonly string[]
> = {
  json: {
    anyOf: [
      { type: "string" },
      { type: "array", items: scalar.json },
      { type: "object", required: ["command"], properties: { command: text.json, args: list(scalar).json } },
      { enum: [false] },
    ],
  },
  validator: (z) =>
    z.preprocess(
      wordsOf,
      z
        .array(scalar.validator(z), expecting('a program and its arguments, such as ["notify", "--urgent"]'))
        .refine(([program]) => program?.trim() !== "", "a command that begins with a program"),
    ),
};

function wordsOf(value: unknown): unknown {
  if (value === false) return [];
  if (typeof value === "string") return [value];
  const { command, args = [] } = isObject(value) ? value : {};
  return command !== undefined && Array.isArray(args) ? [command, ...args] : value;
}

/** An object that upkeep passes on without looking inside. */
export const anyObject: Field<Readonly<Record<string, unknown>>, Readonly<Record<string, unknown>>> = {
  json: { type: "object" },
  validator: (z) => z.record(z.unknown(), expecting("an object: { … }")),
};

function record<Output>(z: Zod, values: Field<unknown, Output>) {
  return z.record(values.validator(z), expecting('an object, such as { "NAME": … }'));
}

/** Names with text values, such as variables or headers. A name whose value is null is left out. */
export const textRecord: Field<Readonly<Record<string, string>>, Readonly<Record<string, string>>> = {
  json: { type: "object", additionalProperties: { type: ["string", "integer", "boolean", "null"] } },
  validator: (z) => z.preprocess(withoutNulls, record(z, scalar)),
};

/** An object whose keys the user chooses. It is read as a `Map`, where a key such as "constructor" is not special. */
export function map<Input, Output>(
  values: Field<Input, Output>,
): Field<Readonly<Record<string, Input>>, ReadonlyMap<string, Output>> {
  return {
    json: { type: "object" },
    values,
    // The only sensible default is the empty one.
    readDefault: () => new Map(),
    validator: (z) => record(z, values).transform((entries) => new Map(Object.entries(entries))),
  };
}

/** Every key is optional, and an unknown key is dropped. */
export function object<K extends Keys>(keys: K): ObjectField<K> {
  return {
    json: { type: "object" },
    keys,
    validator(z) {
      const shape = mapKeys(keys, (field) => field.validator(z).optional());
      return z.object(shape, expecting("an object: { … }")) as Validator<OutputOf<K>>;
    },
  };
}

/** Like `object`, but editors flag an unknown key. For objects to which no other client adds keys of its own. */
export function closedObject<K extends Keys>(keys: K): ObjectField<K> {
  return { ...object(keys), json: { type: "object", additionalProperties: false } };
}

/** `true` is read as an empty object, and `false` as itself. */
export function objectOrFlag<K extends Keys>(keys: K): Field<InputOf<K> | boolean, OutputOf<K> | false> {
  // A zod union would hide which key is wrong, so false passes through the object's validator as null.
  const prepare = (value: unknown) => (value === false ? null : value === true ? {} : withoutNulls(value));
  return {
    json: { type: ["object", "boolean"] },
    keys,
    validator: (z) => z.preprocess(prepare, object(keys).validator(z).nullable()).transform((value) => value ?? false),
  };
}

/** An object that must have the key `needed`, or `false` for none. */
export function objectOrOff<K extends Keys, Needed extends keyof K & string>(
  keys: K,
  needed: Needed,
): Field<
  (InputOf<K> & Required<Pick<InputOf<K>, Needed>>) | false,
  (OutputOf<K> & Required<Pick<OutputOf<K>, Needed>>) | false
> {
  type Output = OutputOf<K> & Required<Pick<OutputOf<K>, Needed>>;
  const isWhole = (value: OutputOf<K> | false): value is Output | false =>
    value === false || value[needed] !== undefined;
  return {
    json: { type: ["object", "boolean"], not: { enum: [true] }, required: [needed], additionalProperties: false },
    keys,
    validator: (z) => objectOrFlag(keys).validator(z).refine(isWhole, `false, or an object with a "${needed}"`),
  };
}

/** An object that must have the `needed` keys, and is refused with an unknown one. A typing error must not widen access. */
export function strictObject<K extends Keys, Needed extends keyof K & string>(
  keys: K,
  ...needed: Needed[]
): Field<InputOf<K> & Required<Pick<InputOf<K>, Needed>>, OutputOf<K> & Required<Pick<OutputOf<K>, Needed>>> {
  type Output = OutputOf<K> & Required<Pick<OutputOf<K>, Needed>>;
  const quoted = (names: string[]) => names.map((name) => `"${name}"`).join(", ");
  const hasNoOthers = (value: unknown) =>
    !isObject(value) || Object.keys(value).every((key) => Object.hasOwn(keys, key));
  const isWhole = (value: OutputOf<K>): value is Output => needed.every((key) => value[key] !== undefined);
  return {
    json: { type: "object", required: needed, additionalProperties: false },
    keys,
    validator: (z) =>
      z
        .unknown()
        .refine(hasNoOthers, `an object with no other keys than ${quoted(Object.keys(keys))}`)
        .pipe(
          object(keys)
            .validator(z)
            .refine(isWhole, `an object with ${quoted(needed)}`),
        ),
  };
}

/** Adds a rule between an object's keys, which the JSON Schema does not express. */
export function refined<K extends Keys>(
  field: ObjectField<K>,
  holds: (value: OutputOf<K>) => boolean,
  expected: string,
): ObjectField<K> {
  return { ...field, validator: (z) => field.validator(z).refine(holds, expected) };
}

/** Makes the JSON Schema list the field once, in `definitions`. */
export function named<Input, Output>(name: string, field: Field<Input, Output>): Field<Input, Output> {
  return { ...field, name };
}

export function withoutNulls(value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null)) : value;
}

/** Clients and their users spell the names of transports in several ways. */
export function transportName(value: unknown): unknown {
  if (typeof value !== "string") return value;
  const name = value.trim().toLowerCase();
  return /^streamable[-_ ]?http$/.test(name) ? "http" : name;
}
