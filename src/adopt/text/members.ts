// Sets and removes the keys of one object in a text. The rest of the text, comments included, stays as it is.
import { insertion, type Splice } from "./splice.ts";
import type { Member, Span, Table } from "./table.ts";

/** Maps each key to its new value. `undefined` removes the key. */
export type Changes = ReadonlyMap<string, unknown>;

export function spliceMembers(text: string, table: Table, changes: Changes): Splice[] {
  return new MemberEditor(text, table).splices(changes);
}

class MemberEditor {
  readonly #text: string;
  readonly #table: Table;
  readonly #lineEnd: string;
  /** One level of indentation. */
  readonly #indent: string;

  constructor(text: string, table: Table) {
    this.#text = text;
    this.#table = table;
    this.#lineEnd = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
    this.#indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  }

  splices(changes: Changes): Splice[] {
    const { members } = this.#table;
    const changed = members.filter(({ key }) => changes.has(key));
    const slots = changed.filter(({ hasOwnHeader }) => !hasOwnHeader);
    const written = new Map<Member, [string, unknown][]>();
    const appended: [string, unknown][] = [];
    // A new key is written where a removed key was, or else next to the key that was written last.
    let latest: Member | undefined;
    for (const [key, value] of changes) {
      if (value === undefined) continue;
      latest =
        slots.find((slot) => slot.key === key) ??
        slots.find((slot) => changes.get(slot.key) === undefined && !written.has(slot)) ??
        latest;
      if (latest) written.set(latest, [...(written.get(latest) ?? []), [key, value]]);
      else appended.push([key, value]);
    }
    const removed = changed.filter((member) => !written.has(member));
    const last = members.findLast((member) => !member.hasOwnHeader && !removed.includes(member));
    return [
      ...changed.flatMap((member) => this.#moveCommentsAbove(member)),
      ...[...written].map(([member, pairs]) => ({
        start: member.start,
        end: member.end,
        text: this.#write(pairs, member),
      })),
      ...removed.flatMap((member) => this.#remove(member)),
      ...(appended.length > 0 ? this.#append(appended, last) : this.#dropDanglingComma(last)),
    ];
  }

  /** Moves the comments inside a replaced or removed value to the lines above it. */
  #moveCommentsAbove(member: Member): Splice[] {
    const lines = this.#table.comments
      .filter(({ start, end }) => start >= member.start && end <= member.end)
      .map(({ start, end }) => this.#indentAt(member.start) + this.#text.slice(start, end).trimEnd() + this.#lineEnd);
    return lines.length > 0 ? [insertion(this.#lineStart(member.start), lines.join(""))] : [];
  }

  #remove(member: Member): Splice[] {
    const comma = this.#commaAfter(member);
    const adjoins = comma !== undefined && this.#text.slice(member.end, comma.start).trim() === "";
    const end = adjoins ? comma.end : member.end;
    const [rest = "", lineEnd] = /^[ \t]*(\r\n?|\n)?/.exec(this.#text.slice(end)) ?? [];
    const start = lineEnd && this.#beginsLine(member) ? this.#lineStart(member.start) : member.start;
    const span = { start, end: lineEnd && !this.#beginsLine(member) ? end : end + rest.length };
    return [span, ...(comma && !adjoins ? [comma] : [])].map((range) => ({ ...range, text: "" }));
  }

  /** Strict JSON allows no comma after what has become the last member. */
  #dropDanglingComma(last: Member | undefined): Splice[] {
    const comma = last && !this.#hasTrailingComma && this.#commaAfter(last);
    return comma ? [{ ...comma, text: "" }] : [];
  }

  #append(pairs: [string, unknown][], last: Member | undefined): Splice[] {
    if (!last) return [this.#fill(pairs)];
    const comma = this.#commaAfter(last);
    const ownLine = this.#beginsLine(last);
    const after = (comma ?? last).end;
    const [lineComment = ""] = /^[ \t]*(?:\/\/|#).*/.exec(this.#text.slice(after)) ?? [];
    const gap = ownLine || lineComment ? this.#lineEnd + this.#indentAt(last.start) : " ";
    return [
      insertion(last.end, this.#table.braced && !comma ? "," : ""),
      insertion(after + lineComment.length, gap + this.#write(pairs, last) + (this.#hasTrailingComma ? "," : "")),
    ];
  }

  /** Writes the first members between a pair of braces. */
  #fill(pairs: [string, unknown][]): Splice {
    const { start, end } = this.#table;
    const outer = this.#lineEnd + this.#indentAt(start);
    const inner = outer + this.#indent;
    const lines = pairs.map(([key, value]) => this.#table.write(key, value, this.#indent)).join(",\n");
    const filled = start + this.#text.slice(start, end - 1).trimEnd().length;
    return { start: filled, end: end - 1, text: inner + lines.replaceAll("\n", inner) + outer };
  }

  /** Writes members with the same layout as their neighbour. */
  #write(pairs: [string, unknown][], neighbour: Member): string {
    const { braced, write } = this.#table;
    if (braced && !this.#beginsLine(neighbour)) return pairs.map(([key, value]) => write(key, value)).join(", ");
    return pairs
      .map(([key, value]) => write(key, value, this.#indent))
      .join(braced ? ",\n" : "\n")
      .replaceAll("\n", () => this.#lineEnd + this.#indentAt(neighbour.start));
  }

  get #hasTrailingComma(): boolean {
    const last = this.#table.members.at(-1);
    return last !== undefined && this.#commaAfter(last) !== undefined;
  }

  #commaAfter(member: Member): Span | undefined {
    if (!this.#table.braced) return undefined;
    let at = member.end;
    for (;;) {
      while (/\s/.test(this.#text.charAt(at))) at++;
      const comment = this.#table.comments.find(({ start }) => start === at);
      if (!comment) return this.#text[at] === "," ? { start: at, end: at + 1 } : undefined;
      at = comment.end;
    }
  }

  #lineStart(at: number): number {
    return Math.max(this.#text.lastIndexOf("\n", at), this.#text.lastIndexOf("\r", at)) + 1;
  }

  #indentAt(at: number): string {
    return /^[ \t]*/.exec(this.#text.slice(this.#lineStart(at), at))?.[0] ?? "";
  }

  #beginsLine({ start }: Span): boolean {
    return this.#lineStart(start) + this.#indentAt(start).length === start;
  }
}
