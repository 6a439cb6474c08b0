const WINDOW_MS = 10 * 60_000;
const FREE_WRITES = 3;
const LONGEST_PAUSE_MS = 5 * 60_000;

/** The times that still count at `now`. */
export function recent(times: readonly number[] | undefined, now: number): number[] {
  return times?.filter((time) => now - time < WINDOW_MS) ?? [];
}

/** How long to wait before the next write. After three in ten minutes, each doubles the pause before another. */
export function pauseBeforeWrite(times: readonly number[] | undefined, now: number): number {
  const counted = recent(times, now);
  if (counted.length < FREE_WRITES) return 0;
  const pause = Math.min(1000 * 2 ** (counted.length - FREE_WRITES), LONGEST_PAUSE_MS);
  return Math.max(0, (counted.at(-1) ?? 0) + pause - now);
}

/** Follows a flag that may flap. Each change in ten minutes doubles the time that the next one has to last. */
export class SteadyFlag {
  /** Undefined until the flag has first been steady. */
  value: boolean | undefined;
  #seen: { readonly value: boolean; readonly since: number } | undefined;
  #changes: number[] = [];

  /** Returns the time after which to call again, if a change is waiting. */
  observe(value: boolean, now: number): number | undefined {
    if (this.#seen?.value !== value) this.#seen = { value, since: now };
    if (this.value === value) return undefined;
    this.#changes = recent(this.#changes, now);
    const remaining = this.#seen.since + Math.min(1000 * 2 ** this.#changes.length, LONGEST_PAUSE_MS) - now;
    if (remaining > 0) return remaining;
    if (this.value !== undefined) this.#changes.push(now);
    this.value = value;
    return undefined;
  }
}
