/** Monotonic time. Pass your own to drive the library's waits from a test. */
export interface Clock {
  /** Milliseconds since some fixed moment. */
  now(): number;
  /** Calls `action` once, after `ms`. Returns a function that cancels it. */
  after(ms: number, action: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  after(ms, action) {
    const timer = setTimeout(action, ms);
    return () => clearTimeout(timer);
  },
};

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function pause(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const cancel = clock.after(ms, finish);
    function finish(): void {
      cancel();
      signal?.removeEventListener("abort", finish);
      resolve();
    }
    signal?.addEventListener("abort", finish);
  });
}

/**
 * Pauses and probes in turn, until `probe` holds or `signal` aborts. An idle guest does nothing else, so a round makes
 * no promise and no listener.
 */
export function pollUntil(
  clock: Clock,
  probe: () => boolean,
  nextPause: () => number,
  signal: AbortSignal,
): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  let cancel = () => {};
  let stop = () => {};
  return new Promise<void>((resolve, reject) => {
    function round(): void {
      try {
        if (probe()) resolve();
        else cancel = clock.after(nextPause(), round);
      } catch (error) {
        reject(error);
      }
    }
    cancel = clock.after(nextPause(), round);
    stop = resolve;
    signal.addEventListener("abort", stop);
  }).finally(() => {
    cancel();
    signal.removeEventListener("abort", stop);
  });
}

/** Lets timers and I/O run. */
export function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
