// A key that is found here needs no slice, and compares with the literals in the code by identity.
const ENVELOPE = ["jsonrpc", "id", "method", "params", "result", "_meta"];
const COMMON = ["name", "arguments", "progressToken", "content", "structuredContent", "isError", "resultType"];
const REQUEST_META_KEYS = [
  "io.modelcontextprotocol/protocolVersion",
  "io.modelcontextprotocol/clientInfo",
  "io.modelcontextprotocol/clientCapabilities",
  "io.modelcontextprotocol/serverInfo",
];
const KEYS = [...ENVELOPE, ...COMMON, ...REQUEST_META_KEYS];

const BY_LENGTH = Array.from({ length: 64 }, (_, length) => KEYS.filter((key) => key.length === length));

export function keyBetween(bytes: string, start: number, end: number): string {
  const candidates = BY_LENGTH[end - start];
  if (candidates) for (const key of candidates) if (bytes.startsWith(key, start)) return key;
  return bytes.slice(start, end);
}
