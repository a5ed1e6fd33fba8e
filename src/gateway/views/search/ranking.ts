import MiniSearch from "minisearch";
import { appTraitsIn } from "../../../protocol/entries/apps.ts";
import { asObject, decodeObject, encode, type Json, joinMembers } from "../../../protocol/json.ts";
import { itemsOf, membersOf } from "../../../protocol/scanner.ts";
import { CALL, CALL_READ_ONLY } from "./tools.ts";

/** Indexing and searching hold up every other call, so both are bounded. */
const MAX_FIELD_LENGTH = 4_000;
const MAX_QUERY_LENGTH = 1_000;
const MAX_QUERY_WORDS = 32;

const WORD = /[\p{L}\p{M}\p{N}]+/gu;
const CASE_BOUNDARY = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
/** Scripts that put no spaces between words. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu;

/** A camel-case word also counts whole, so that "github" finds "GitHub". */
function wordsOf(text: string): string[] {
  return (text.replace(UNSPACED, " $& ").match(WORD) ?? []).flatMap((word) => [
    ...new Set([word, ...word.split(CASE_BOUNDARY)]),
  ]);
}

/** Prefix matching lets "issue" find "issues"; this is for the other way round. */
const singular = (word: string) =>
  word
    .toLowerCase()
    .replace(/(?<=.{2})ies$/, "y")
    .replace(/(?<=.{2}[^s])s$/, "");

const fieldOf = (...parts: unknown[]) =>
  parts
    .filter((part) => typeof part === "string")
    .join(" ")
    .slice(0, MAX_FIELD_LENGTH);

/** The tools of one listing that are for a model, ranked by BM25. */
export class Ranking {
  readonly #tools: readonly Json[];
  readonly #positions = new Map<unknown, number>();
  readonly #index = new MiniSearch({
    fields: ["name", "title", "description", "parameters"],
    tokenize: wordsOf,
    processTerm: singular,
    searchOptions: {
      boost: { name: 3, title: 2, parameters: 0.5 },
      tokenize: (query) => wordsOf(query).slice(0, MAX_QUERY_WORDS),
      prefix: (word) => word.length >= 3,
      fuzzy: (word) => word.length >= 5 && 1,
    },
  });

  /** `listing` is the JSON array of the tools. */
  constructor(listing: Json | undefined) {
    this.#tools = (itemsOf(listing, Infinity) ?? []).filter((tool) => appTraitsIn(tool)?.forModel !== false);
    for (const [id, tool] of this.#tools.entries()) {
      const { name, title, description, annotations, inputSchema } = decodeObject(tool);
      const parameters = Object.entries(asObject(asObject(inputSchema).properties));
      this.#positions.set(name, id);
      this.#index.add({
        id,
        name: fieldOf(name),
        title: fieldOf(title, asObject(annotations).title),
        description: fieldOf(description),
        parameters: fieldOf(parameters.map(([key, schema]) => fieldOf(key, asObject(schema).description)).join(" ")),
      });
    }
  }

  /** The best tools, each as its server wrote it plus `callWith`. One whose name is the query comes first. */
  search(query: string, limit: number): { tools: Json[]; matches: number } {
    const named = this.#positions.get(query.trim());
    const ranked = this.#index.search(query.slice(0, MAX_QUERY_LENGTH)).map(({ id }) => Number(id));
    const positions = [...new Set(named === undefined ? ranked : [named, ...ranked])];
    const best = positions.slice(0, limit).flatMap((position) => this.#tools[position] ?? []);
    return { tools: best.map(asResult), matches: positions.length };
  }
}

function asResult(tool: Json): Json {
  const members = membersOf(tool);
  // These members are for a client's display, and an icon may be a whole image.
  members.delete("icons");
  members.delete("_meta");
  const isReadOnly = decodeObject(members.get("annotations")).readOnlyHint === true;
  return joinMembers(members.set("callWith", encode(isReadOnly ? CALL_READ_ONLY : CALL)));
}
