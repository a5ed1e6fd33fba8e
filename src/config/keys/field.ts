// What a config key can hold, and the types and defaults that follow from a set of keys.
// zod is passed in rather than imported, so that commands which only need the defaults never load it.
import type { z } from "zod/v3";

export type Zod = typeof z;
export type Validator<Output> = z.ZodType<Output, z.ZodTypeDef, unknown>;

/** The kind of value that a key holds: `Input` is what people write, and `Output` is what it is read as. */
export interface Field<Input = unknown, Output = unknown> {
  validator(zod: Zod): Validator<Output>;
  /** Its JSON Schema, without the parts that `keys`, `items` and `values` describe. */
  readonly json: Readonly<Record<string, unknown>>;
  /** If set, the JSON Schema lists it once, under this name in `definitions`. */
  readonly name?: string;
  /** The keys of an object. */
  readonly keys?: Keys;
  /** The items of a list. */
  readonly items?: Field;
  /** The values of an object whose keys the user chooses. */
  readonly values?: Field;
  /** Reads a default without zod. Only needed where the value differs from what is written. */
  readDefault?(written: Input): Output | undefined;
  readonly default?: { readonly written: unknown; readonly value: unknown };
}

export type Keys = Readonly<Record<string, Field>>;

export interface HasDefault<Value> {
  readonly default: { readonly written: unknown; readonly value: Value };
}

/** The keys as people write them. */
export type InputOf<K> = { [Key in keyof K]?: K[Key] extends Field<infer Input, unknown> ? Input : never };

/** The keys that were given, once validated. */
export type OutputOf<K> = {
  readonly [Key in keyof K]?: K[Key] extends { validator(zod: Zod): Validator<infer Output> } ? Output : never;
};

/** The keys once validated, with defaults filled in. */
export type ResolvedOf<K> = {
  readonly [Key in keyof K as K[Key] extends HasDefault<unknown> ? Key : never]: K[Key] extends HasDefault<infer Value>
    ? Value
    : never;
} & OutputOf<{ [Key in keyof K as K[Key] extends HasDefault<unknown> ? never : Key]: K[Key] }>;

/** Validation never fills a default in, because a key that an entry omits may be given under `defaults`. */
export function withDefault<Input, Output>(
  field: Field<Input, Output>,
  written: NoInfer<Input>,
): Field<Input, Output> & HasDefault<Output> {
  const value = field.readDefault ? field.readDefault(written) : written;
  return { ...field, default: { written, value: value as Output } };
}

/** For an object whose default is made of the defaults of its keys. */
export function withKeyDefaults<F extends Field & { readonly keys: Keys }>(
  field: F,
): F & HasDefault<ResolvedOf<F["keys"]>> {
  return { ...field, default: { written: {}, value: defaultsOf<F["keys"]>(field.keys) } };
}

export function defaultsOf<K extends Keys>(keys: K): ResolvedOf<K> {
  return mapKeys(keys, (field) => field.default?.value) as ResolvedOf<K>;
}

export function mapKeys<T>(keys: Keys, map: (field: Field) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(keys).map(([key, field]) => [key, map(field)]));
}
