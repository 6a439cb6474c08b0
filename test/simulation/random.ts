/** A seeded source of choices (Marsaglia's xorshift), so that a seed always gives the same run. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x9e3779b1) || 1;
    // Neighbouring seeds start out alike.
    for (let round = 0; round < 8; round++) this.below(2);
  }

  /** A whole number from 0 to `limit` - 1. */
  below(limit: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  chance(percent: number): boolean {
    return this.below(100) < percent;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }

  /** Up to `longestMs`, with each order of magnitude equally likely. */
  duration(longestMs: number): number {
    return Math.floor(longestMs ** (this.below(1001) / 1000));
  }
}
