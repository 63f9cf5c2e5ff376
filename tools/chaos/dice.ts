import { hash } from "node:crypto";

/** Seeded choices. Each user has dice of its own, so that timing does not change another's. */
export class Dice {
  #rolls = 0;

  constructor(private readonly seed: string) {}

  /** From `least` up to, and not including, `most`. */
  between(least: number, most: number): number {
    const share =
      hash("sha256", `${this.seed}/${this.#rolls++}`, "buffer").readUInt32BE() / 2 ** 32;
    return least + share * (most - least);
  }

  pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.between(0, choices.length))] as T;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const ranked = items.map((item) => ({ item, rank: this.between(0, 1) }));
    return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
  }
}
