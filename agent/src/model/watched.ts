/** A value that others can read and watch. */
export interface Watched<T> {
  readonly current: T;
  /** Calls `listener` after each change, until `signal` aborts. */
  subscribe(listener: (value: T) => void, signal: AbortSignal): void;
}
