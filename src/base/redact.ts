/** Text that is `"unfinished"` may stop in the middle of a secret. */
export type Redact = (text: string, state?: "unfinished") => string;

export const MASK = "[redacted]";

/** Anything shorter, such as "1" or "yes", would mask half of every message and protect nothing. */
const SHORTEST_SECRET = 4;

/** Only a named token's hash is known, so it is masked by its shape, even where it has been cut short. */
export const NAMED_TOKEN_PREFIX = "upn1_";
const NAMED_TOKEN = new RegExp(`${NAMED_TOKEN_PREFIX}[\\w-]{1,43}`, "g");

type Span = readonly [start: number, end: number];

/** Masks secrets by value: as they are, line by line, and as a URL, a form or a JSON string would spell them. */
export function redactor(secrets: Iterable<string>): Redact {
  const spellings = [...new Set([...secrets].flatMap(spellingsOf))].filter(({ length }) => length >= SHORTEST_SECRET);
  // A single regular expression would miss a secret that overlaps another, and V8 refuses a very long one.
  return (text, state) => {
    const spans: Span[] = [];
    if (text.includes(NAMED_TOKEN_PREFIX))
      for (const { index, 0: token } of text.matchAll(NAMED_TOKEN)) spans.push([index, index + token.length]);
    for (const spelling of spellings) {
      for (let at = text.indexOf(spelling); at >= 0; at = text.indexOf(spelling, at + spelling.length)) {
        spans.push([at, at + spelling.length]);
      }
      const start = state === "unfinished" ? startOfUnfinished(text, spelling) : undefined;
      if (start !== undefined) spans.push([start, text.length]);
    }
    return spans.length === 0 ? text : mask(text, spans);
  };
}

/** A token that is older than this many newer secrets has long since expired. */
const MAX_LEARNED = 64;

/** A redactor that can be told of further secrets, such as tokens, which come and go. */
export function learningRedactor(fixed: readonly string[]): {
  redact: Redact;
  learn(secrets: readonly string[]): void;
} {
  const learned = new Set<string>();
  let current: Redact | undefined;
  return {
    redact(text, state) {
      current ??= redactor([...fixed, ...learned]);
      return current(text, state);
    },
    learn(secrets) {
      for (const secret of secrets) {
        // Adding a known secret again makes it the newest, so that it is evicted last.
        if (!learned.delete(secret)) current = undefined;
        learned.add(secret);
      }
      for (const oldest of learned) if (learned.size > MAX_LEARNED) learned.delete(oldest);
    },
  };
}

function spellingsOf(secret: string): string[] {
  const wellFormed = Buffer.from(secret).toString();
  const lines = secret.split("\n").map((line) => line.trim());
  const inForm = new URLSearchParams({ "": secret }).toString().slice("=".length);
  return [secret, ...lines, encodeURIComponent(wellFormed), inForm, JSON.stringify(secret).slice(1, -1)];
}

/** If the text ends with the beginning of the secret, returns the index where that beginning starts. */
function startOfUnfinished(text: string, secret: string): number | undefined {
  const opening = secret.slice(0, SHORTEST_SECRET);
  for (let at = text.indexOf(opening, text.length - secret.length); at >= 0; at = text.indexOf(opening, at + 1)) {
    if (secret.startsWith(text.slice(at))) return at;
  }
  return undefined;
}

/** Spans that overlap get one mask. */
function mask(text: string, spans: Span[]): string {
  let shown = "";
  let done = 0;
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    if (start >= done) shown += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return shown + text.slice(done);
}
