// The building blocks of the API's shapes.
import { z } from "zod";

export const text = z.string();
export const time = z.iso.datetime();
export const count = z.int();
export const ms = z.number();
/** An object that upkeep passes on without looking inside. */
export const anyObject = z.looseObject({});

/** A set of values that later releases may extend. OpenAPI lists them as examples, so that clients accept new ones. */
export const openEnum = <const T extends string[]>(...values: T) => z.enum(values).meta({ examples: values });

type KeyOfAny<T> = T extends unknown ? keyof T : never;
type ValueAt<T, Key> = T extends unknown ? (Key extends keyof T ? T[Key] : undefined) : never;

/** A type in a form that can be compared: a union of objects is one object, and an optional key is never left out. */
type Flat<T> = Exclude<T, object> | ([Extract<T, object>] extends [never] ? never : FlatObject<Extract<T, object>>);
type FlatObject<T> = [T] extends [readonly (infer Item)[]]
  ? { item: Flat<Item> }
  : { [Key in KeyOfAny<T>]: Flat<ValueAt<T, Key>> };

type IsSame<A, B> = [A, B] extends [B, A] ? true : false;
type DifferingKeys<A, B> = {
  [Key in KeyOfAny<A | B>]: IsSame<Flat<ValueAt<A, Key>>, Flat<ValueAt<B, Key>>> extends true ? never : Key;
}[KeyOfAny<A | B>];
type Matching<A, B> = IsSame<Flat<A>, Flat<B>> extends true ? unknown : { differsAt: DifferingKeys<A, B> };

/**
 * Ties a shape to a type that is declared in another layer: `describing<Type>()(shape)` compiles only while the two
 * have the same fields and values. The compiler's error names the fields that differ, after `differsAt`.
 */
export function describing<T>() {
  return <Shape extends z.ZodType>(shape: Shape & Matching<T, z.output<Shape>>) => shape as z.ZodType as z.ZodType<T>;
}
