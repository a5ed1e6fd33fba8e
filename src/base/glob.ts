import { escapeRegExp } from "./redact.ts";

/** `*` is any run of characters and `?` any one. Names are not paths, so nothing else is special. */
export function globPattern(globs: readonly string[]): RegExp {
  const translate = (glob: string) =>
    escapeRegExp(glob)
      .replace(/(?:\\\*)+/g, ".*")
      .replaceAll("\\?", ".");
  return globs.length === 0 ? /(?!)/ : new RegExp(`^(?:${globs.map(translate).join("|")})$`, "s");
}
