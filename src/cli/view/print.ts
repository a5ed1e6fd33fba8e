import { painter } from "../../host/colour.ts";

export const paint = painter(process.stdout);

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** One line. JSON leaves some characters bare that a terminal obeys, so those are escaped too. */
export function printJson(value: object): void {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print(JSON.stringify(value).replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, escaped));
}
