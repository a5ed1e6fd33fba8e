// A token's values are encrypted with a key that comes from the token itself. The store has only the token's hash, so
// whoever reads the store learns none of them, and upkeep can open them only when their caller sends a request.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";

export type Values = Readonly<Record<string, string>>;

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const keyOf = (secret: string) => Buffer.from(hkdfSync("sha256", secret, "", "upkeep caller values 1", 32));

/** Returns the nonce, the tag and the ciphertext, as base64. */
export function sealValues(values: Values, secret: string): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, keyOf(secret), nonce);
  const encrypted = Buffer.concat([cipher.update(JSON.stringify(values)), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), encrypted]).toString("base64");
}

/** Returns undefined if the text has been damaged, or was sealed with another token. */
export function openValues(sealed: string, secret: string): Values | undefined {
  const bytes = Buffer.from(sealed, "base64");
  const start = NONCE_BYTES + TAG_BYTES;
  try {
    const nonce = bytes.subarray(0, NONCE_BYTES);
    const decipher = createDecipheriv(CIPHER, keyOf(secret), nonce, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(bytes.subarray(NONCE_BYTES, start));
    return JSON.parse(Buffer.concat([decipher.update(bytes.subarray(start)), decipher.final()]).toString());
  } catch {
    return undefined;
  }
}
