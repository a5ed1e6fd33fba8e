import { Fields } from "./fields.ts";
import { decodeString, encode, type Json, type Members } from "./json.ts";
import { isEmptyValue, membersOf, Scanner, TooManyMembersError } from "./scanner.ts";

/** New values by key; undefined removes the key. */
export type Changes = Readonly<Record<string, Json | undefined>>;

const { NONE } = Fields;

/** Where the `arguments` of a large message are, so that they can be taken apart without being checked again. */
interface LargeArguments {
  readonly json: Json | undefined;
  readonly scanner: () => Scanner;
}

/**
 * The `params` or `result` of a message, taken apart one level deep, and its `_meta` one level more. That is all that
 * upkeep ever rewrites: the values stay bytes. A body never changes; an edit makes a new one.
 */
export class Body {
  static readonly EMPTY = new Body(NONE, NONE);

  /** Every member but `_meta`. */
  readonly fields: Fields;
  readonly meta: Fields;
  /** The members in which the scanner met null or `[]`, if any. An edited body has none. */
  readonly keysWithEmptyValues: readonly string[] | undefined;
  #json: Json | undefined;
  #name: string | undefined;
  #largeArguments: LargeArguments | undefined;

  private constructor(fields: Fields, meta: Fields, json?: Json, keysWithEmptyValues?: readonly string[]) {
    this.fields = fields;
    this.meta = meta;
    this.#json = json;
    this.keysWithEmptyValues = keysWithEmptyValues;
  }

  /**
   * Reads the scanner's next value. Null and `[]` are empty, and as `_meta` they are left out. Any other value that is
   * not an object has no fields, and passes on as it is.
   */
  static scan(scanner: Scanner): Body {
    if (!scanner.atObject()) {
      const json = scanner.value();
      return isEmptyValue(json) ? Body.EMPTY : new Body(NONE, NONE, json);
    }
    const start = scanner.position;
    let meta = NONE;
    let keysWithEmptyValues: string[] | undefined;
    let atArguments: (() => Scanner) | undefined;
    const fields = scanner.collect((key) => {
      if (scanner.hasOutline && key === "arguments") atArguments = scanner.bookmark();
      const { emptyValues } = scanner;
      let value = "" as Json;
      if (key === "_meta" && scanner.atObject()) meta = scanner.collect();
      else value = scanner.value();
      if (scanner.emptyValues !== emptyValues) {
        keysWithEmptyValues ??= [];
        keysWithEmptyValues.push(key);
      }
      return value;
    });
    const givenMeta = keysWithEmptyValues && fields.get("_meta");
    const json = givenMeta && isEmptyValue(givenMeta) ? undefined : scanner.since(start);
    const body = new Body(fields.with("_meta", undefined), meta, json, keysWithEmptyValues);
    if (atArguments) body.#largeArguments = { json: fields.get("arguments"), scanner: atArguments };
    return body;
  }

  /** An object with too many members to take apart has no fields either. */
  static parse(json: Json): Body {
    try {
      return Body.scan(new Scanner(json));
    } catch (error) {
      if (error instanceof TooManyMembersError) return new Body(NONE, NONE, json);
      throw error;
    }
  }

  static of(value: object): Body {
    return Body.scan(new Scanner(encode(value)));
  }

  get json(): Json {
    if (this.#json === undefined) {
      const meta = this.meta.size === 0 ? "" : `${this.fields.size === 0 ? "" : ","}"_meta":{${this.meta.text}}`;
      this.#json = `{${this.fields.text}${meta}}` as Json;
    }
    return this.#json;
  }

  /** Roughly its length in bytes, without joining it. */
  get size(): number {
    return this.#json?.length ?? this.fields.valueLength + this.meta.valueLength;
  }

  /** The tool or prompt that it names. It is kept, since a call looks it up several times. */
  get name(): string | undefined {
    this.#name ??= this.string("name");
    return this.#name;
  }

  /** The members of `arguments`. */
  arguments(): Members {
    const json = this.fields.get("arguments");
    const large = this.#largeArguments;
    return membersOf(json, large && large.json === json ? large.scanner() : undefined);
  }

  string(key: string): string | undefined {
    return decodeString(this.fields.get(key));
  }

  with(changes: Changes): Body {
    return this.replaceFields(changed(this.fields, changes));
  }

  /** Sets one field. The edits that every call has use this, since `with` is several times slower. */
  withField(key: string, value: Json): Body {
    return this.replaceFields(this.fields.with(key, value));
  }

  replaceFields(fields: Fields): Body {
    return fields === this.fields ? this : this.edited(fields, this.meta);
  }

  withMeta(changes: Changes): Body {
    return this.replaceMeta(changed(this.meta, changes));
  }

  replaceMeta(meta: Fields): Body {
    return meta === this.meta ? this : this.edited(this.fields, meta);
  }

  /** As a `#` method, this would make the compiler read the class through an alias that `EMPTY` finds unset. */
  private edited(fields: Fields, meta: Fields): Body {
    const body = new Body(fields, meta);
    body.#largeArguments = this.#largeArguments;
    return body;
  }
}

function changed(fields: Fields, changes: Changes): Fields {
  let result = fields;
  for (const key in changes) result = result.with(key, changes[key]);
  return result;
}
