import { createReadStream } from "node:fs";
import { formatSize } from "../base/text.ts";
import { ConfigError } from "./error.ts";

const MAX_FILE_BYTES = 16 * 2 ** 20;

/** Reads a config file's text, as any editor or shell may have saved it. */
export async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  try {
    for await (const chunk of createReadStream(file, { end: MAX_FILE_BYTES })) chunks.push(chunk);
  } catch (error) {
    throw unreadable(file, error as NodeJS.ErrnoException);
  }
  const bytes = Buffer.concat(chunks);
  if (bytes.length > MAX_FILE_BYTES) {
    throw new ConfigError(`${file} is larger than ${formatSize(MAX_FILE_BYTES)}`, "Check that it is the right file.");
  }
  return decode(file, bytes);
}

function unreadable(file: string, { code }: NodeJS.ErrnoException): ConfigError {
  if (code === "ENOENT") return new ConfigError(`${file} does not exist`, "Check the path.");
  if (code === "EISDIR") return new ConfigError(`${file} is a folder`, "Name the config file inside it.");
  return new ConfigError(`${file} can't be read (${code})`, "Check the path and its permissions.");
}

function decode(file: string, bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    // Guessing a code page would silently change a path or a password.
    const [before = ""] = new TextDecoder(encoding).decode(bytes).split("\ufffd", 1);
    const line = before.split("\n").length;
    throw new ConfigError(
      `${file}:${line}: the text is not valid ${encoding.toUpperCase()}`,
      "Save the file as UTF-8.",
    );
  }
}

/** A config begins with an ASCII character, so a zero byte gives away UTF-16 that has no byte-order mark. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || first === 0) return "utf-16be";
  return "utf-8";
}
