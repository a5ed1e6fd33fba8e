/** Text that is `"unfinished"` may stop in the middle of a secret. */
export type Redact = (text: string, state?: "unfinished") => string;

export const MASK = "[redacted]";

/** Anything shorter, such as "1" or "yes", would mask half of every message and protect nothing. */
const SHORTEST_SECRET = 4;

export const NAMED_TOKEN_PREFIX = "upn1_";

/** upkeep's named tokens, admin tokens and dashboard tickets, even where they have been cut short. */
const OWN_TOKEN = /up[nk]1_[\w-]{1,43}|upkd1_\d{1,15}\.[\w-]{1,43}/g;
/** `eyJ` is how a JSON object begins in base64. Every run matches, so that none is scanned twice. */
const JWT_CANDIDATE = /eyJ(?:[\w.-]*[\w-])?/g;
const SHORTEST_JWT = 32;
const TOKEN_START = /eyJ|up(?:n|kd?)1_/;

type Span = readonly [start: number, end: number];

/** Masks the given secrets, and by their shape the tokens that callers bring, whose values upkeep doesn't keep. */
export const redactor = (secrets: Iterable<string>): Redact => redactorOf(secrets, true);

/** For text that a `redactor` masks afterwards. With a token in it masked, a longer secret would not be recognized. */
export const valueRedactor = (secrets: Iterable<string>): Redact => redactorOf(secrets, false);

/** Masks secrets by value: as they are, line by line, and as a URL, a form or a JSON string would spell them. */
function redactorOf(secrets: Iterable<string>, masksTokens: boolean): Redact {
  const spellings = [...new Set([...secrets].flatMap(spellingsOf))].filter(({ length }) => length >= SHORTEST_SECRET);
  // A single regular expression would miss a secret that overlaps another, and V8 refuses a very long one.
  return (text, state) => {
    const spans = masksTokens && TOKEN_START.test(text) ? tokensIn(text) : [];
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

function tokensIn(text: string): Span[] {
  const jwts = [...text.matchAll(JWT_CANDIDATE)].filter(([candidate]) => isJwt(candidate));
  return [...text.matchAll(OWN_TOKEN), ...jwts].map(({ index, 0: token }) => [index, index + token.length]);
}

/** A signed JWT has JSON in its second part too, and an encrypted one has five parts. `keyJar.get` has neither. */
const isJwt = (candidate: string): boolean =>
  candidate.length >= SHORTEST_JWT && (candidate.includes(".ey") || candidate.split(".", 5).length === 5);

/** A token that is older than this many newer secrets has long since expired. */
const MAX_LEARNED = 64;

/** A redactor that can be told of further secrets, such as tokens, which come and go. */
export function learningRedactor(
  fixed: readonly string[],
  create = redactor,
): {
  redact: Redact;
  learn(secrets: readonly string[]): void;
} {
  const learned = new Set<string>();
  let current: Redact | undefined;
  return {
    redact(text, state) {
      current ??= create([...fixed, ...learned]);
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
