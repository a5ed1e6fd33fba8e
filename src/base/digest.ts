/** A short hash for file names. It is FNV-1a, because loading node:crypto costs 3 MB, and so resists no attacker. */
export function shortDigest(text: string): string {
  let digest = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(text, "utf16le"))
    digest = BigInt.asUintN(64, (digest ^ BigInt(byte)) * 0x100000001b3n);
  return digest.toString(36);
}
