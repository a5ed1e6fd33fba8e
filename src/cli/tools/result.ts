import { formatSize, oneLine, printable } from "../../base/text.ts";
import { asObject, decode, type Json, textOf } from "../../protocol/json.ts";
import { membersOf } from "../../protocol/scanner.ts";

/** A tool's result for the terminal: its text, a line for each block that is not text, or else its structured content. */
export function resultText(result: Json): string | undefined {
  const members = membersOf(result);
  const content = decode(members.get("content"));
  const structured = members.get("structuredContent");
  const blocks = Array.isArray(content) ? content.map(blockText) : [];
  if (blocks.length === 0 && structured !== undefined) blocks.push(textOf(structured));
  return blocks.length > 0 ? blocks.map(sanitize).join("\n") : undefined;
}

/** Keeps CRLF but removes a lone CR, which could overwrite a line on the terminal. `print` adds the last LF. */
const sanitize = (text: string) => text.split("\r\n").map(printable).join("\r\n").replace(/\n$/, "");

function blockText(block: unknown): string {
  const { type, resource } = asObject(block);
  const { text, uri, mimeType, data, blob } = asObject(type === "resource" ? resource : block);
  if (typeof text === "string") return text;
  const encoded = data ?? blob;
  const size =
    typeof encoded === "string" ? `${formatSize(Buffer.byteLength(encoded, "base64"))}, in --json` : undefined;
  const facts = [uri, mimeType, size].filter((fact) => typeof fact === "string");
  return `[${oneLine(`${typeof type === "string" ? type : "content"}: ${facts.join(", ")}`, 2_000)}]`;
}

export function progressText(json: Json): string {
  const { progress, total, message } = asObject(decode(json));
  const amount = [progress, total].filter((each) => typeof each === "number").join("/");
  return oneLine(`${amount} ${typeof message === "string" ? message : ""}`);
}
