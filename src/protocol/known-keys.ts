// A key that is found here needs no slice, and compares with the literals in the code by identity.
const ENVELOPE = ["jsonrpc", "id", "method", "params", "result", "_meta"];
const COMMON = ["name", "arguments", "progressToken", "content", "structuredContent", "isError", "resultType"];
const REQUEST_META_KEYS = [
  "io.modelcontextprotocol/protocolVersion",
  "io.modelcontextprotocol/clientInfo",
  "io.modelcontextprotocol/clientCapabilities",
  "io.modelcontextprotocol/serverInfo",
];
export const KNOWN_KEYS = [...ENVELOPE, ...COMMON, ...REQUEST_META_KEYS];

const KNOWN_KEY = new RegExp(`"(?:${KNOWN_KEYS.join("|").replaceAll(".", "\\.")})":`, "y");
const BY_LENGTH = Array.from({ length: 64 }, (_, length) => KNOWN_KEYS.filter((key) => key.length === length));

/** What stands around a key: two quotes and a colon. */
export const KEY_PUNCTUATION = 3;

/** The known key whose opening quote is at `start`, if its colon follows at once. */
export function knownKeyAt(bytes: string, start: number): string | undefined {
  KNOWN_KEY.lastIndex = start;
  if (!KNOWN_KEY.test(bytes)) return undefined;
  const length = KNOWN_KEY.lastIndex - start - KEY_PUNCTUATION;
  // Known keys of one length must differ three quarters of the way in, or one would be read as the other.
  const at = (3 * length) >> 2;
  const code = bytes.charCodeAt(start + 1 + at);
  return BY_LENGTH[length]?.find((key) => key.charCodeAt(at) === code);
}
