import { createHash } from "node:crypto";
import MiniSearch from "minisearch";
import { mapInSlices, SLICE_SIZE } from "../../../base/slices.ts";
import type { Entry } from "../../../protocol/entries/entry.ts";
import { asObject, decodeObject, encode, type Json, joinMembers } from "../../../protocol/json.ts";
import { membersOf } from "../../../protocol/scanner.ts";
import type { ShownTool } from "../view.ts";
import { CALL, CALL_READ_ONLY } from "./tools.ts";

/** These bound the work for one tool and for one query. */
const MAX_FIELD_LENGTH = 4_000;
const MAX_QUERY_LENGTH = 1_000;
const MAX_QUERY_WORDS = 32;
/** Indexing a byte of JSON costs about this many times as much as taking it apart. */
const INDEXING_COST = 8;
/** The index is begun again once it holds this many tools more than twice those that are listed. */
const MAX_OUTDATED = 100;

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

const newIndex = () =>
  new MiniSearch({
    fields: ["name", "title", "description", "parameters"],
    tokenize: wordsOf,
    processTerm: singular,
    searchOptions: {
      boost: { name: 3, title: 2, parameters: 0.5 },
      tokenize: (word) => [word],
      prefix: (word) => word.length >= 3,
      fuzzy: (word) => word.length >= 5 && 1,
    },
  });

/** Ranks tools by BM25. One index serves all of a gateway's clients, and each finds only the tools that it is shown. */
export class Ranking {
  readonly #countListed: () => number;
  /** An id is a digest of what is indexed, so a tool that is listed again is not indexed again. */
  readonly #ids = new WeakMap<Entry, string>();
  #index = newIndex();

  /** `countListed` counts the tools that the servers list now. */
  constructor(countListed: () => number) {
    this.#countListed = countListed;
  }

  get size(): number {
    return this.#index.documentCount;
  }

  /** The best tools, each as its server wrote it plus `callWith`. One whose name is the query comes first. */
  async search(shown: readonly ShownTool[], query: string, limit: number): Promise<{ tools: Json[]; matches: number }> {
    if (this.size > 2 * this.#countListed() + MAX_OUTDATED) this.#index = newIndex();
    const index = this.#index;
    const forModel = shown.filter(({ entry }) => entry.app?.forModel !== false);
    const costOf = ({ entry }: ShownTool) => (index.has(this.#ids.get(entry)) ? 0 : entry.json.length * INDEXING_COST);
    const byId = new Map(await mapInSlices(forModel, costOf, (tool) => [this.#add(index, tool), tool] as const));
    const ranked = (await rank(index, query)).flatMap((id) => byId.get(id) ?? []);
    const name = query.trim();
    const found = [...new Set([...forModel.filter((tool) => tool.name === name), ...ranked])];
    return { tools: found.slice(0, limit).map(asResult), matches: found.length };
  }

  /** Returns the tool's id. */
  #add(index: MiniSearch, { name, server, entry }: ShownTool): string {
    const known = this.#ids.get(entry);
    if (known && index.has(known)) return known;
    const { title, description, annotations, inputSchema } = decodeObject(entry.json);
    const parameters = Object.entries(asObject(asObject(inputSchema).properties));
    const fields = {
      name: fieldOf(name),
      title: fieldOf(title, asObject(annotations).title),
      description: fieldOf(description),
      parameters: fieldOf(parameters.map(([key, schema]) => fieldOf(key, asObject(schema).description)).join(" ")),
    };
    const id = createHash("sha256")
      .update(JSON.stringify([server.name, entry.key, fields]))
      .digest("base64");
    this.#ids.set(entry, id);
    if (!index.has(id)) index.add({ id, ...fields });
    return id;
  }
}

/** Looks up one word at a time, and scores as MiniSearch scores a whole query: the sum, times the words that match. */
async function rank(index: MiniSearch, query: string): Promise<string[]> {
  const words = new Set(wordsOf(query.slice(0, MAX_QUERY_LENGTH)).slice(0, MAX_QUERY_WORDS));
  const scores = new Map<string, { sum: number; words: number }>();
  await mapInSlices(
    words,
    () => (index.documentCount * SLICE_SIZE) / 1_000,
    (word) => {
      for (const { id, score } of index.search(word)) {
        const { sum, words } = scores.get(id) ?? { sum: 0, words: 0 };
        scores.set(id, { sum: sum + score, words: words + 1 });
      }
    },
  );
  return [...scores].sort(([, a], [, b]) => b.sum * b.words - a.sum * a.words).map(([id]) => id);
}

function asResult({ json, entry }: ShownTool): Json {
  const members = membersOf(json());
  // These members are for a client's display, and an icon may be a whole image.
  members.delete("icons");
  members.delete("_meta");
  return joinMembers(members.set("callWith", encode(entry.readOnly ? CALL_READ_ONLY : CALL)));
}
