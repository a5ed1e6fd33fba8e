import { createReadStream, readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { formatSize } from "../base/text.ts";
import { ConfigError } from "./error.ts";

const MAX_FILE_BYTES = 16 * 2 ** 20;

/** A file's text, with the details needed to save it in the same encoding. */
export interface TextFile {
  /** The text has no byte-order mark, and its line ends are unchanged. */
  readonly text: string;
  readonly encoding: "utf-8" | "utf-16le" | "utf-16be";
  readonly bom: boolean;
}

/** Reads a config file, as any editor or shell may have saved it. It may be a pipe. */
export async function readTextFile(file: string): Promise<TextFile> {
  const chunks: Buffer[] = [];
  try {
    for await (const chunk of createReadStream(file, { end: MAX_FILE_BYTES })) chunks.push(chunk);
  } catch (error) {
    throw readError(file, error as NodeJS.ErrnoException);
  }
  const bytes = Buffer.concat(chunks);
  if (bytes.length > MAX_FILE_BYTES) throw tooLarge(file);
  return decodeText(file, bytes);
}

/** Reads a file that an entry names. It refuses a pipe, which could block the process for ever. */
export function readNamedFile(file: string): string {
  try {
    const stats = statSync(file);
    if (!stats.isFile()) throw new ConfigError(`${file} is not a regular file`, "Check the path.");
    if (stats.size > MAX_FILE_BYTES) throw tooLarge(file);
    return decodeText(file, readFileSync(file)).text;
  } catch (error) {
    throw error instanceof ConfigError ? error : readError(file, error as NodeJS.ErrnoException);
  }
}

/** Reverses `decodeText`, byte for byte. */
export function encodeText({ text, encoding, bom }: TextFile): Buffer {
  const bytes = Buffer.from(bom ? `\ufeff${text}` : text, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}

function tooLarge(file: string): ConfigError {
  return new ConfigError(`${file} is larger than ${formatSize(MAX_FILE_BYTES)}`, "Check that it is the right file.");
}

function readError(file: string, { code }: NodeJS.ErrnoException): ConfigError {
  if (code === "ENOENT") return new ConfigError(`${file} does not exist`, "Check the path.");
  if (code === "EISDIR") return new ConfigError(`${file} is a folder`, "Name the config file inside it.");
  return new ConfigError(`${file} can't be read (${code})`, "Check the path and its permissions.");
}

export function decodeText(file: string, bytes: Buffer): TextFile {
  const encoding = encodingOf(bytes);
  try {
    const text = new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(bytes);
    const bom = text.startsWith("\ufeff");
    return { text: bom ? text.slice(1) : text, encoding, bom };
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

type Detectors = Record<"isUTF16LE" | "isUTF16BE", (bytes: Uint8Array) => boolean>;

/**
 * This library recognises UTF-16 with or without a byte-order mark, and guesses no code page. Its main module would
 * also load 4 MB of conversion tables, so the detectors are loaded alone, and package.json pins the version.
 */
function encodingOf(bytes: Buffer): TextFile["encoding"] {
  const detectors: Detectors = createRequire(import.meta.url)("encoding-japanese/src/encoding-detect.js");
  // Only the first character is examined, so that a stray NUL in a UTF-8 file does not count.
  const first = bytes.subarray(0, 2);
  return detectors.isUTF16LE(first) ? "utf-16le" : detectors.isUTF16BE(first) ? "utf-16be" : "utf-8";
}
