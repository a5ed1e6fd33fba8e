/** A small seeded generator (SplitMix32): one seed, one run. */
export class Random {
  #state;

  constructor(seed) {
    this.#state = Math.imul(seed, 0x85ebca6b);
  }

  /** From 0 up to 1. */
  next() {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  /** A whole number, with both ends included. */
  between(least, most) {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  chance(probability) {
    return this.next() < probability;
  }

  pick(choices) {
    return choices[this.between(0, choices.length - 1)];
  }
}
