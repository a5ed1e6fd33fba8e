import { createHash } from "node:crypto";

/** A stream of choices that depends only on the seed and the name of whoever makes them. */
export function randomFor(seed, name) {
  let state = createHash("sha256").update(`${seed} ${name}`).digest().readUInt32LE() || 1;
  const below = (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * bound);
  };
  return { below, oneIn: (odds) => below(odds) === 0, pick: (items) => items[below(items.length)] };
}
