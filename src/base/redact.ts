export type Redact = (text: string) => string;

export const MASK = "[redacted]";

/** Anything shorter, such as "1" or "yes", would mask half of every message and protect nothing. */
const SHORTEST_SECRET = 4;

/** Masks secrets by value: as they are, line by line, and as a URL or a JSON string would spell them. */
export function redactor(secrets: Iterable<string>): Redact {
  const spellings = [...new Set([...secrets].flatMap(spellingsOf))]
    .filter((spelling) => spelling.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  if (spellings.length === 0) return (text) => text;
  const pattern = new RegExp(spellings.map(escapeRegExp).join("|"), "g");
  return (text) => text.replace(pattern, MASK);
}

function spellingsOf(secret: string): string[] {
  const wellFormed = Buffer.from(secret).toString();
  const lines = secret.split("\n").map((line) => line.trim());
  return [secret, ...lines, encodeURIComponent(wellFormed), JSON.stringify(secret).slice(1, -1)];
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
